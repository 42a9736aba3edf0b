"""The `diffolve` command. Private."""

from diffolve.cli.app import main

__all__ = ["main"]
