"""OpenAI's Responses protocol, which Codex speaks."""
