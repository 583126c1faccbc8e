-- Arguments: the posts allowed in a minute. Result: a refusal, or 1.
--#keys recent_posts
--#include _mail
return check_rate(number()) or 1
