"""The `auto` preset, and the parts that it adds to the adaptive ones."""

from diffolve_auto.starts import of_any_magnitude

__all__ = ["of_any_magnitude"]
