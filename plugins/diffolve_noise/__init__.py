"""The race that ends a run with a noisy objective."""

NOISY_GOAL = {"extras": ["race"]}
"""What `noisy=True` adds to any config."""
