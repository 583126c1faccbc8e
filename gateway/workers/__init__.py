"""`server.workers`: several nodes on one port, under a supervisor."""
