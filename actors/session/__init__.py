"""A session: the pure core, the actor that drives it, and what reads its log."""
