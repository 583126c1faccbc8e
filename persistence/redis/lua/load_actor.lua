-- Arguments: actor, agent, ephemeral, receipts, mail as (position, id, control, payload, body), head fields, labels, due time.
--#keys actor:ID mail:ID receipts:ID bodies:ID due chores garbage kinds names:KIND ageing catalog
--#include _mail
local id, agent, ephemeral, receipts = text(), text(), flag(), list(pair)
local mail = list(function() return {text(), text(), flag(), text(), storable()} end)
if not are_uploads_reserved() then return refuse('Unreserved') end
create(id, agent, ephemeral)
set_all(key('receipts', id), receipts)
for _, one in ipairs(mail) do add_mail(id, unpack(one)) end
keep_uploads()
set_all(key(HEAD, id), list(pair))
call('ZADD', AGEING, 'XX', call('HGET', key(HEAD, id), 'updated_ms'), id)
relabel(id, {set = list(pair)})
local due = number()
if due then call('ZADD', schedule(id), due, id) end
