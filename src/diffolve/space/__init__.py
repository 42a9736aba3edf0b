"""The user's side of a problem: variables, constraints, and what the functions return. Private."""
