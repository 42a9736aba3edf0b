"""The one rule for whether two sides compute the same function: evaluate again, and compare."""
