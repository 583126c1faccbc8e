-- Arguments: names.
--#keys garbage
--#include _objects
go_on_even_if_full()
list(function() call('ZADD', GARBAGE, 'XX', 'LT', now + GRACE_MS, text()) end)
