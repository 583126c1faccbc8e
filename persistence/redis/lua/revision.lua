-- Arguments: collection. Result: its revision, or nil while it is empty.
return call('HGET', TENANT, 'revision:' .. text())
