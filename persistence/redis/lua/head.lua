-- Arguments: actor. Result: its head.
--#keys actor:ID log:ID
local id = text()
return find(id) and head_of(id) or refuse('UnknownActor')
