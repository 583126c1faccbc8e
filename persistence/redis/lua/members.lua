-- Arguments: a set's name, a member to add first (optional). Result: {its members}, unless one was added.
local set, member = prefix .. text(), text()
if member ~= '' then return call('SADD', set, member) end
return {call('SMEMBERS', set)}
