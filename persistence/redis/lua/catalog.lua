-- Arguments: the members to start before and to end at, how many. Result: {members, the most recent first}.
--#keys catalog
--#include _catalog
return {call('ZREVRANGEBYLEX', CATALOG, text(), text(), 'LIMIT', 0, number())}
