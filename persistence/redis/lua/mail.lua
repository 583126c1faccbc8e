-- Arguments: actor. Result: the mail that waits.
--#keys actor:ID mail:ID
--#include _mail
local id = text()
return find(id) and read_mail(id, '-', '+') or refuse('UnknownActor')
