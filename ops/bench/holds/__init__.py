"""The longest that each worst case within the limits holds a node's event loop."""
