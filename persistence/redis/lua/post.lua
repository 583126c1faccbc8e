-- Arguments: a post. Result: as post() gives it.
--#keys actor:ID mail:ID log:ID records:ID receipts:ID bodies:ID due chores urgent garbage recent_posts kinds names:KIND ageing catalog
--#include _mail
return post(take_post())
