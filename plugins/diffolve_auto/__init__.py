"""The `auto` preset, and the parts that it adds to the adaptive ones."""

from diffolve_auto.cma_es import Strategy, in_the_box, usual_size
from diffolve_auto.descent import QuasiNewton
from diffolve_auto.starts import of_any_magnitude

__all__ = ["QuasiNewton", "Strategy", "in_the_box", "of_any_magnitude", "usual_size"]
