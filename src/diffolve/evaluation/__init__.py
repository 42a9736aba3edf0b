"""Calling the user's functions on the points that an `Optimizer` asks for."""
