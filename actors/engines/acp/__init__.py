"""An agent that speaks the Agent Client Protocol, in a process of its own."""
