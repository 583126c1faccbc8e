-- Arguments: actor, the time since which it must be unchanged (optional).
--#keys actor:ID mail:ID log:ID records:ID receipts:ID bodies:ID due chores slots urgent garbage kinds names:KIND ageing catalog
--#include _objects
--#include _catalog
local id, since = text(), number()
local actor = find(id)
if not actor then return refuse('UnknownActor') end
if since and (call('ZSCORE', schedule(id), id) or tonumber(call('HGET', key(HEAD, id), 'updated_ms')) > since) then
  return refuse('ActorBusy')
end
local bodies = key('bodies', id)
local references = {}
for _, position in ipairs(call('HKEYS', bodies)) do
  if call('HSTRLEN', bodies, position) <= MAX_REFERENCE_BYTES then references[#references + 1] = call('HGET', bodies, position) end
end
go_on_even_if_full()
uncatalogue(id)
remove(id)
for _, reference in ipairs(references) do discard(reference) end
if actor.folder then add_garbage(actor.folder .. '/') end
tell_holder(actor, 'mail')
