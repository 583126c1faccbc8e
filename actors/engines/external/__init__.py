"""What all agents that other people wrote have in common, whatever their protocol."""
