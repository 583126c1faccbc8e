-- Arguments: actor, the index from which the caller takes its records and receipts (optional).
-- Result: {head, last position, due time or nil, mail with bodies, receipts, the records' names}.
--#keys actor:ID mail:ID log:ID records:ID receipts:ID bodies:ID due chores
--#include _mail
local id, index = text(), text()
local actor = find(id)
if not actor then return refuse('UnknownActor') end
if actor.frozen and actor.archive ~= index then return refuse_archived(actor) end
if index ~= '' and not actor.frozen then return refuse('Outdated') end
local due, mail = actor.epoch and 0 or call('ZSCORE', schedule(id), id), read_mail(id, '-', '+')
for _, one in ipairs(mail) do one[5] = call('HGET', key('bodies', id), one[1]) or '' end
return {head_of(id), actor.last_position, due, mail, call('HGETALL', key('receipts', id)), call('HKEYS', key('records', id))}
