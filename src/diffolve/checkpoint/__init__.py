"""Saving a run to a file without pickle, and going on from it."""
