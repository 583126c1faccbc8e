-- Arguments: a list of (tenant, the time of its entry that was seen, reminders that were seen, one to put off,
--            the time until its next look, its first garbage, its oldest ageing). All but the tenant are optional.
--#keys agenda agenda_tenants agenda_garbage agenda_ageing
--#include _agenda
go_on_even_if_full()
list(function()
  local tenant, seen, reminders, put_off = text(), number(), list(text), text()
  local wait_ms, garbage, ageing = number(), number(), number()
  call('SADD', TENANTS, tenant)
  if seen and seen == tonumber(call('ZSCORE', AGENDA, tenant)) then call('ZREM', AGENDA, tenant) end
  for _, number in ipairs(reminders) do call('ZREM', AGENDA, tenant .. ' ' .. number) end
  if put_off ~= '' then call('ZADD', AGENDA, now + wait_ms, tenant .. ' ' .. put_off) end
  if wait_ms then enter(tenant, wait_ms) end
  if garbage then call('ZADD', WITH_GARBAGE, 'LT', garbage, tenant) end
  if ageing then call('ZADD', WITH_AGEING, 'LT', ageing, tenant) end
end)
