-- Included by the scripts that run on a shard of the agenda. ../agenda.py has the rules.

-- AGENDA: entries ("TENANT") and reminders ("TENANT NUMBER"), by when they are due. The last two hold tenants,
-- by the first score in their own sets of those names.
local AGENDA, TENANTS = prefix .. 'agenda', prefix .. 'agenda_tenants'
local WITH_GARBAGE, WITH_AGEING = prefix .. 'agenda_garbage', prefix .. 'agenda_ageing'

-- Never makes an entry later, but moves one that is due: whoever is looking at it then knows not to replace it.
local function enter(tenant, wait_ms)
  local at = math.min(now + wait_ms, tonumber(call('ZSCORE', AGENDA, tenant)) or math.huge)
  call('ZADD', AGENDA, math.max(at, now + 1), tenant)
end
