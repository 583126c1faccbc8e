-- Arguments: how many. Result: {the names whose time has come}.
--#keys garbage
--#include _objects
return {call('ZRANGEBYSCORE', GARBAGE, '-inf', now, 'LIMIT', 0, number())}
