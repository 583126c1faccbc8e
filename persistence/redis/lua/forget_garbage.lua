-- Arguments: names.
--#include _objects
list(function() call('ZREM', GARBAGE, text()) end)
