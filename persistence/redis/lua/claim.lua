-- Arguments: how many to take, the lease's time, the tenant's slot limit (optional), whether to take
--            background actors.
-- Result: {milliseconds until another session can be taken or nil, the same for a background actor,
--          {each as claim() gives it}}
--#keys actor:ID mail:ID records:ID due chores slots urgent
--#include _mail
--#include _claims
--#include _found_keys
local room, expiry, limit, background = number(), now + number(), number(), flag()

local wanted, takes_slot = {}, {}
local function want(ids, slot)
  for _, id in ipairs(ids) do
    if takes_slot[id] == nil then wanted[#wanted + 1], takes_slot[id] = id, slot end
  end
end

local free, claims = free_slots(limit), {}
if math.min(room, free) > 0 then want(due(DUE, math.min(room, free)), true) end
want(call('SRANDMEMBER', URGENT, MAX_URGENT_CLAIMS), false)
if background then want(due(BACKGROUND, MAX_URGENT_CLAIMS), false) end
local ids = with_declared_keys(wanted, function(id) return key(HEAD, id), key('mail', id), key('records', id) end)
if not ids then return ask_for_keys() end
for _, id in ipairs(ids) do
  claims[#claims + 1] = claim(id, expiry, takes_slot[id])
  if takes_slot[id] then free = free - 1 end
end

local function wait_ms(index, at_least)
  local first = call('ZRANGE', index, 0, 0, 'WITHSCORES')[2]
  return first and math.max(first - now, at_least) or false
end
return {wait_ms(DUE, free <= 0 and FULL_TENANT_POLL_MS or 0), wait_ms(BACKGROUND, 0), claims}
