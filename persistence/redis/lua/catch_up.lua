-- Arguments: actor.
--#keys actor:ID
local actor = find(text())
if actor then tell_holder(actor, 'catch_up') end
