-- Arguments: actor, part ("records" or "receipts"), field. Result: {nil, its value or nil}, since a value could look like a refusal.
local id = text()
if call('EXISTS', key(HEAD, id)) == 0 then return refuse('UnknownActor') end
return {false, call('HGET', key(text(), id), text())}
