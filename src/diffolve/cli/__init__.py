"""The `diffolve` command."""

from diffolve.cli.app import main

__all__ = ["main"]
