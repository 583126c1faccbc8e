-- Arguments: names.
--#keys garbage
--#include _objects
list(function() call('ZREM', GARBAGE, text()) end)
