"""The daemon: everything that faces outward or spans sessions."""
