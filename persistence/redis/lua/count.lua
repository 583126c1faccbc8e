-- Arguments: kind. Result: how many actors of that kind the tenant has.
return call('ZCARD', key('names', text()))
