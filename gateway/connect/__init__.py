"""`turnkeeper connect`: the settings that point a coding agent at a daemon."""
