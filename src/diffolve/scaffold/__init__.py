"""Writes a new plugin distribution, for `diffolve new-plugin`. Private."""

from diffolve.scaffold.writing import write_plugin

__all__ = ["write_plugin"]
