"""Notes that an agent keeps between sessions."""
