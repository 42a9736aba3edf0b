"""The search loop and the data that components see. It names no algorithm."""
