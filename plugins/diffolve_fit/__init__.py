"""The parts of a least-squares fit: its descents, its stopping rule and its standard errors."""
