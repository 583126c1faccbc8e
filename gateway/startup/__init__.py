"""What stands between a node and its being ready."""
