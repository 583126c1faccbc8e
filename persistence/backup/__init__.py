"""A whole store as one file: gzipped JSON lines, which any back end can write and read."""
