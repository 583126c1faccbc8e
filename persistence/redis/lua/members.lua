-- Arguments: a set's name. Result: {its members}.
--#keys ID
return {call('SMEMBERS', prefix .. text())}
