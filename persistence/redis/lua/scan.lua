-- Arguments: actor, part ("records" or "receipts"), cursor. Result: {the next cursor, {name, value, ...}}.
--#keys records:ID receipts:ID
local id = text()
return call('HSCAN', key(text(), id), text(), 'COUNT', 100)
