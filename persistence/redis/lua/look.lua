-- Arguments: the last reminder that this look spends, or 0.
-- Result: {the time until an actor is due, the time of the first garbage, that of the oldest ageing}, each or nil.
--#keys due chores garbage ageing
--#include _objects
local reminder = number()
if reminder > last_reminder then
  go_on_even_if_full()
  call('HSET', TENANT, 'last_reminder', reminder)
end
local function first(index) return tonumber(call('ZRANGE', index, 0, 0, 'WITHSCORES')[2]) or false end
local due = math.min(first(DUE) or math.huge, first(BACKGROUND) or math.huge)
return {due < math.huge and math.max(due - now, 0), first(GARBAGE), first(AGEING)}
