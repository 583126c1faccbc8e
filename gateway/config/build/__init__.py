"""Builds what runs from the settings: agents, models, tools, policies and the store."""
