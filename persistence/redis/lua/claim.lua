-- Arguments: how many to take, the lease's time, the tenant's slot limit (optional), whether to take
--            background actors.
-- Result: {milliseconds until another session can be taken or nil, the same for a background actor,
--          {{actor, epoch, incarnation, state, inbox, has slot}...}}
--#keys actor:ID mail:ID records:ID due chores slots urgent
--#include _mail
--#include _found_keys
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
  local mail = schedule(id) == DUE and inbox(actor, 0, 'COUNT', CLAIMED_MAIL) or inbox(actor, 0)
  claims[#claims + 1] = {id, epoch, actor.incarnation, state, mail, has_slot}
end

local wanted, takes_slot = {}, {}
local function want(ids, slot)
  for _, id in ipairs(ids) do
    if takes_slot[id] == nil then wanted[#wanted + 1], takes_slot[id] = id, slot end
  end
end

local free = limit and limit - call('ZCOUNT', SLOTS, '(' .. now, '+inf') or math.huge
if math.min(room, free) > 0 then want(call('ZRANGEBYSCORE', DUE, '-inf', now, 'LIMIT', 0, math.min(room, free)), true) end
want(call('SRANDMEMBER', URGENT, MAX_URGENT_CLAIMS), false)
if background then want(call('ZRANGEBYSCORE', BACKGROUND, '-inf', now, 'LIMIT', 0, MAX_URGENT_CLAIMS), false) end
local ids = with_declared_keys(wanted, function(id) return key(HEAD, id), key('mail', id), key('records', id) end)
if not ids then return ask_for_keys() end
for _, id in ipairs(ids) do
  claim(id, takes_slot[id])
  if takes_slot[id] then free = free - 1 end
end

local function wait_ms(index, at_least)
  local due = call('ZRANGE', index, 0, 0, 'WITHSCORES')[2]
  return due and math.max(due - now, at_least) or false
end
return {wait_ms(DUE, free <= 0 and FULL_TENANT_POLL_MS or 0), wait_ms(BACKGROUND, 0), claims}
