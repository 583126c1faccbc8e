-- Arguments: actor, agent, settings, whether any are expected, those expected, labels, the owner that it must have (optional).
--#keys actor:ID log:ID records:ID kinds names:KIND ageing catalog
--#include _catalog
local id, agent, settings, expected, replacing = text(), text(), text(), flag(), text()
local labels, owner = list(pair), text()
local actor = find(id)
if actor and is_anothers(id, owner) then return refuse('UnknownActor') end
if actor and actor.frozen then return refuse_archived(actor) end
if call('HGET', key('records', id), 'settings') ~= (expected and replacing) then return refuse('Outdated') end
if not actor then create(id, agent, false) end
relabel(id, {set = labels, recent_ms = now, agent = agent})
call('HSET', key(HEAD, id), 'updated_ms', now)
call('HSET', key('records', id), 'settings', settings)
