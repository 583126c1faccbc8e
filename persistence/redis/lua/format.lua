-- No arguments. Result: {the store's format or nil, the format that an unfinished migration left or nil}.
--#keys format migrating_from
return call('MGET', prefix .. 'format', prefix .. 'migrating_from')
