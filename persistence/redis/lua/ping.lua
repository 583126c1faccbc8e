-- Arguments: whether to write even if the store is stamped, since a replica or a full Redis only reads.
-- Result: the store's format.
--#keys format
local version = call('GET', prefix .. 'format')
if flag() or not version then call('SET', prefix .. 'format', version or FORMAT) end
return tonumber(version or FORMAT)
