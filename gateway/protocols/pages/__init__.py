"""What the protocols for pages share. A page sends its whole chat each time, and ours is the truth."""
