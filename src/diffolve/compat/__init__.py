"""SciPy's `differential_evolution` on diffolve's engine. Changing the import is the migration."""

from diffolve.compat.function import differential_evolution

__all__ = ["differential_evolution"]
