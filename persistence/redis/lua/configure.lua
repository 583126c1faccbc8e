-- Arguments: actor, agent, settings, whether any are expected, those expected.
--#keys actor:ID log:ID records:ID kinds names:KIND ageing
local id, agent, settings, expected, replacing = text(), text(), text(), flag(), text()
local actor = find(id)
if actor and actor.frozen then return refuse_archived(actor) end
if call('HGET', key('records', id), 'settings') ~= (expected and replacing) then return refuse('Outdated') end
if not actor then create(id, agent, false) end
call('HSET', key(HEAD, id), 'agent', agent, 'updated_ms', now)
call('HSET', key('records', id), 'settings', settings)
