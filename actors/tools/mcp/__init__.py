"""The tools of MCP servers. Imported only when one is configured."""
