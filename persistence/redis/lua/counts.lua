-- Arguments: first day, last day. Result: {{day, {name, count, ...}}...}.
local days = {}
for index, day in ipairs(call('ZRANGEBYSCORE', DAYS, text(), text())) do
  days[index] = {day, call('HGETALL', key('counts', day))}
end
return days
