"""The back end for several nodes."""
