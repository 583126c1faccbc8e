-- Arguments: a channel and a message, any number of times.
while cursor < #ARGV do call('PUBLISH', text(), text()) end
