"""A turn's work: the loop, the history that it sends, and compaction."""
