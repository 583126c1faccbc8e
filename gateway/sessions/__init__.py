"""What is done to a session from outside its turns: typed commands, its story, scores and erasure."""
