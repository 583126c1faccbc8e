-- Arguments: a list of (day, account). Result: {{{name, count, ...}...}}.
--#include _tenant
return {list(function() return call('HGETALL', counters_of(text(), text())) end)}
