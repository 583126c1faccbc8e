"""A leaf for each engine besides our own: its settings, and how it is put together."""
