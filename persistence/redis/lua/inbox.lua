-- Arguments: actor, epoch, position. Result: {mail, last position, agent, settings}.
--#keys actor:ID mail:ID records:ID due chores
--#include _mail
local actor = held(text(), number())
return actor and inbox(actor, number()) or refuse('LeaseLost')
