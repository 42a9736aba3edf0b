"""Stored work: checkpoints, and whether they belong to a problem. Private."""
