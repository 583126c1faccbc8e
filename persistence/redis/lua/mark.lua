-- A write that leaves nothing. It has no prelude. WAIT covers what came before its connection's last write,
-- so after this it also covers what others wrote, and a read or a repeat has seen.
--#keys mark
redis.call('DEL', KEYS[2])  -- First, so that it gets through when Redis is out of memory.
redis.call('SET', KEYS[2], '')
redis.call('DEL', KEYS[2])
