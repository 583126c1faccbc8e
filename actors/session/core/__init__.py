"""A session's state machine. It is pure: no I/O, no clock and no chance. Start at `decide.py`."""
