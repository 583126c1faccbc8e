"""AG-UI, served to `HttpAgent` and CopilotKit."""
