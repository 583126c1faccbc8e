-- Arguments: this release's format version. Result: the store's. It writes, since a replica only reads.
local version = call('GET', prefix .. 'format') or text()
call('SET', prefix .. 'format', version)
return tonumber(version)
