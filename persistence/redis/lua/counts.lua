-- Arguments: first day, last day. Result: {{day, {name, count, ...}}...}.
--#keys count_days
--#include _found_keys
local days = with_declared_keys(call('ZRANGEBYSCORE', DAYS, text(), text()), function(day) return key('counts', day) end)
if not days then return ask_for_keys() end
for index, day in ipairs(days) do days[index] = {day, call('HGETALL', key('counts', day))} end
return days
