-- Arguments: names.
--#include _objects
call('ZREM', GARBAGE, '')  -- As in archive.lua.
list(function() call('ZADD', GARBAGE, now + RESERVATION_MS, text()) end)
