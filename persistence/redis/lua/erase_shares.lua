-- Arguments: a list of (day, account).
--#include _tenant
go_on_even_if_full()
list(function()
  local day, account = text(), text()
  call('UNLINK', counters_of(day, account), key('recent_posts', account))
  call('ZREM', key('accounts', day), account)
end)
