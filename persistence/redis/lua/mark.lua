-- A write that leaves nothing, and has no prelude. WAIT covers what came before its connection's last write,
-- so after this it also covers what others wrote, and a read or a repeat has seen.
redis.call('DEL', KEYS[1])  -- First, so that it gets through when Redis is out of memory.
redis.call('SET', KEYS[1], '')
redis.call('DEL', KEYS[1])
