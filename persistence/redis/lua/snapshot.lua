-- Arguments: actor. Result: {head, last position, due time or nil, mail, receipts, the records' names}.
--#include _mail
local id = text()
local actor = find(id)
if not actor then return refuse('UnknownActor') end
local due = actor.epoch and 0 or call('ZSCORE', schedule(id), id)
return {head_of(id), actor.last_position, due, read_mail(id, '-', '+'),
  call('HGETALL', key('receipts', id)), call('HKEYS', key('records', id))}
