-- Arguments: kind, the name to start after, how many. Result: {the actors' names}.
--#keys names:KIND
return {call('ZRANGEBYLEX', key('names', text()), '(' .. text(), '+', 'LIMIT', 0, number())}
