"""The surrogate search, for objectives that allow only a few hundred evaluations."""
