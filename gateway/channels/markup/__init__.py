"""Markdown as styled text, which each platform renders in its own way."""
