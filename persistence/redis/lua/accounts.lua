-- Arguments: day, the account to start after, how many. Result: {accounts}.
--#keys accounts:ID
return {call('ZRANGEBYLEX', key('accounts', text()), '(' .. text(), '+', 'LIMIT', 0, number())}
