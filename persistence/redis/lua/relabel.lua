-- Arguments: actor, labels to set, names of labels to remove.
--#keys actor:ID catalog
--#include _catalog
local id, set, remove = text(), list(pair), list(text)
if not find(id) then return refuse('UnknownActor') end
relabel(id, {set = set, remove = remove})
