"""Other people's protocols that we serve. Each translates; none is a second way in."""
