-- Arguments: channel, message.
call('PUBLISH', text(), text())
