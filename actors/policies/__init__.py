"""Pure rules that watch a turn."""
