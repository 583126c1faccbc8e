-- Arguments: how many to take, the lease's time, the tenant's slot limit (optional), whether to take
--            background actors.
-- Result: {milliseconds until another session can be taken or nil, the same for a background actor,
--          {{actor, epoch, incarnation, state, inbox, has slot}...}}
--#include _mail
local room, expiry, limit, background = number(), now + number(), number(), flag()
local claims = {}

local function claim(id, has_slot)
  local actor, epoch = find(id), next_epoch()
  call('HSET', key(HEAD, id), 'epoch', epoch, 'holder', node)
  call('ZREM', BACKGROUND, id)
  call('ZADD', schedule(id), expiry, id)
  call('SREM', URGENT, id)
  if has_slot then call('ZADD', SLOTS, expiry, id) end
  local state = call('HGET', key(HEAD, id), 'state')
  claims[#claims + 1] = {id, epoch, actor.incarnation, state, inbox(actor, 0), has_slot}
end

local free = limit and limit - call('ZCOUNT', SLOTS, '(' .. now, '+inf') or math.huge
if math.min(room, free) > 0 then
  for _, id in ipairs(call('ZRANGEBYSCORE', DUE, '-inf', now, 'LIMIT', 0, math.min(room, free))) do claim(id, true) end
end
local is_full = #claims >= free
for _, id in ipairs(call('SRANDMEMBER', URGENT, MAX_URGENT_CLAIMS)) do claim(id, false) end
if background then
  for _, id in ipairs(call('ZRANGEBYSCORE', BACKGROUND, '-inf', now, 'LIMIT', 0, MAX_URGENT_CLAIMS)) do claim(id, false) end
end

local function wait_ms(index, at_least)
  local due = call('ZRANGE', index, 0, 0, 'WITHSCORES')[2]
  return due and math.max(due - now, at_least) or false
end
return {wait_ms(DUE, is_full and FULL_TENANT_POLL_MS or 0), wait_ms(BACKGROUND, 0), claims}
