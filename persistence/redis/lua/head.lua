-- Arguments: actor. Result: its head.
local id = text()
return find(id) and head_of(id) or refuse('UnknownActor')
