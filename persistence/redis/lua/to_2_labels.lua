-- Arguments: a list of sessions, each with its labels. Another node may have finished, and changed some since.
--#keys actor:ID catalog
--#include _catalog
for _ = 1, number() do
  local id, labels = text(), list(pair)
  if find(id) then relabel(id, {defaults = labels}) end
end
