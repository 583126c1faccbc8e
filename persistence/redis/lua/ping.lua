-- No arguments. Result: the store's format. It writes, since a replica only reads.
local version = call('GET', prefix .. 'format') or FORMAT
call('SET', prefix .. 'format', version)
return tonumber(version)
