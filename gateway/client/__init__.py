"""What commands are built from: a client of the daemon, shared options, and tables."""
