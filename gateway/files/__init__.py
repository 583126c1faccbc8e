"""A file's life on the gateway: its upload, its way into a message, and its end."""
