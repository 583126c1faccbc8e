-- Arguments: a post. Result: as post() gives it.
--#include _mail
return post(take_post())
