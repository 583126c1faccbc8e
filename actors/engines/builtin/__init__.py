"""Our own agent: the loop of model calls and tool calls."""
