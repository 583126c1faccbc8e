"""The turn view: one turn as an ordered stream of parts, which a protocol or a chat only has to encode."""
