"""A tenant's own agents, models, MCP servers and channels."""
