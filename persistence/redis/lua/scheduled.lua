-- Arguments: how many at most. Result: {the sessions that are leased or will be due}, or {nil} if they are more.
--#keys due
return {call('ZCARD', DUE) <= number() and call('ZRANGE', DUE, 0, -1)}
