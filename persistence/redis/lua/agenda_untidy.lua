-- Arguments: the age at which entries are archived, how many of each, the time until they are looked at again.
-- Result: {tenants that have garbage to collect or sessions to archive, and one drawn at random}.
--#keys agenda agenda_tenants agenda_garbage agenda_ageing
--#include _agenda
local age, limit, wait_ms, tenants = number(), number(), number(), {}
for index, until_ms in pairs({[WITH_GARBAGE] = now, [WITH_AGEING] = now - age}) do
  for _, tenant in ipairs(call('ZRANGEBYSCORE', index, '-inf', until_ms, 'LIMIT', 0, limit)) do
    go_on_even_if_full()
    call('ZREM', index, tenant)
    enter(tenant, wait_ms)  -- That look lists it anew, whatever has become of the caller.
    tenants[#tenants + 1] = tenant
  end
end
tenants[#tenants + 1] = call('SRANDMEMBER', TENANTS) or nil
return {tenants}
