-- Arguments: day, a list of (account, counts).
--#include _tenant
add_shares(text(), list(share))
