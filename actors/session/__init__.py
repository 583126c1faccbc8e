"""The session actor: its mail, its events, the pure state machine and the task that drives it."""
