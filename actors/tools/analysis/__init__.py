"""What a tool call does and risks, read from its command or seen in the workspace."""
