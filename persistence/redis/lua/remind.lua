-- On a shard of the agenda. It has no prelude. Arguments: tenant, the reminder's number, the time until it is due.
--#keys agenda agenda_tenants
local tenant, number, wait_ms, clock = ARGV[4], ARGV[5], ARGV[6], redis.call('TIME')
redis.call('ZREM', KEYS[2], '')  -- First, so that it gets through when Redis is out of memory.
redis.call('ZADD', KEYS[2], 'NX', clock[1] * 1000 + math.floor(clock[2] / 1000) + wait_ms, tenant .. ' ' .. number)
redis.call('SADD', KEYS[3], tenant)
