-- Arguments: kind. Result: how many actors of that kind the tenant has.
--#keys names:KIND
return call('ZCARD', key('names', text()))
