"""What every engine shares: an agent's policies at work in a turn, and the running of our own tools."""
