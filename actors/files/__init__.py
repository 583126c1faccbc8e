"""Files that people and agents give each other."""
