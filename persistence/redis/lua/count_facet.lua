-- Arguments: the first member to count, and the one to end before. Result: how many.
--#keys catalog
--#include _catalog
return call('ZLEXCOUNT', CATALOG, text(), text())
