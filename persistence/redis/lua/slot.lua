-- Arguments: actor, epoch, the tenant's limit (0 gives the slot up). Result: 1 if the holder now has a slot.
--#keys actor:ID due chores slots
local id, epoch, limit = text(), number(), number()
if not held(id, epoch) then return refuse('LeaseLost') end
call('ZREM', SLOTS, id)
if call('ZCOUNT', SLOTS, '(' .. now, '+inf') >= limit then return 0 end
return call('ZADD', SLOTS, call('ZSCORE', DUE, id), id)
