-- Arguments: names.
--#keys garbage
--#include _objects
go_on_even_if_full()
list(function() call('ZADD', GARBAGE, now + RESERVATION_MS, text()) end)
