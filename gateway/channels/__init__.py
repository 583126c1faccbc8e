"""Where results go: the outbox, and the channels that it sends through."""
