"""Pure rules that watch a turn, and the facts about tool calls that they share."""
