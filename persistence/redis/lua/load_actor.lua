-- Arguments: actor, agent, ephemeral, receipts, mail as (position, id, control, payload), head fields, due time.
--#include _mail
local id = text()
create(id, text(), flag())
set_all(key('receipts', id), list(pair))
list(function() add_mail(id, text(), text(), flag(), text()) end)
set_all(key(HEAD, id), list(pair))
local due = number()
if due then call('ZADD', schedule(id), due, id) end
