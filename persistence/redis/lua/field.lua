-- Arguments: actor, part ("records", "receipts" or "bodies"), field.
-- Result: {nil, its value or nil}, since a value could look like a refusal.
--#keys actor:ID log:ID records:ID receipts:ID bodies:ID
local actor, part = find(text()), text()
if not actor then return refuse('UnknownActor') end
if actor.frozen and part ~= 'bodies' then return refuse_archived(actor) end
return {false, call('HGET', key(part, actor.id), text())}
