-- Arguments: names.
--#include _objects
list(function() call('ZADD', GARBAGE, 'XX', 'LT', now + GRACE_MS, text()) end)
