-- No arguments. After it, a node of format 1 can add no tenant. Result: {the tenants}.
--#keys tenants tenant_names
--#include _to_2
move(prefix .. 'tenants', prefix .. 'tenant_names')
return {call('SMEMBERS', prefix .. 'tenant_names')}
