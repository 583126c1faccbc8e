-- Arguments: a post, and for an offer to claim its session: the lease's time, the tenant's slot limit (both optional).
-- Result: as post() gives it, and then the claim, if there is one.
--#keys actor:ID mail:ID log:ID records:ID receipts:ID bodies:ID due chores slots urgent garbage recent_posts kinds names:KIND ageing catalog
--#include _mail
--#include _claims
local mail, ttl_ms, limit = take_post(), number(), number()
local may_claim = ttl_ms and not call('ZSCORE', DUE, mail.to) and (not limit or free_slots(limit) > 0 and #due(DUE, 1) == 0)
local outcome = post(mail)
-- What is refused, or a duplicate, has not made it due.
if may_claim and call('ZSCORE', DUE, mail.to) then outcome[3] = claim(mail.to, now + ttl_ms, true) end
return outcome
