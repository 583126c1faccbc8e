-- Arguments: how many, whether to draw a tenant. Result: {{entry or reminder, its time, ...}, a tenant or nil}.
--#keys agenda agenda_tenants
--#include _agenda
return {call('ZRANGEBYSCORE', AGENDA, '-inf', now, 'WITHSCORES', 'LIMIT', 0, number()), flag() and call('SRANDMEMBER', TENANTS)}
