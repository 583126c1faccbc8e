-- Arguments: the posts allowed in a minute, an account and those allowed to it. Each is optional. Result: a refusal, or 1.
--#keys recent_posts
--#include _mail
return check_rates(take_rates()) or 1
