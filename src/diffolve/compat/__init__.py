"""SciPy's interfaces on diffolve's engine: `differential_evolution`, and a method of `minimize`."""

from diffolve.compat.custom_method import method
from diffolve.compat.function import differential_evolution

__all__ = ["differential_evolution", "method"]
