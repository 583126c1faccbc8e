-- Arguments: the posts allowed in a minute. Result: a refusal, or 1.
--#include _mail
return check_rate(number()) or 1
