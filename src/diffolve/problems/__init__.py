"""Problems as data: the built-in ones, and those described by a `[problem]` table."""

from diffolve.problems.problem import Problem
from diffolve.problems.table import read_problem

__all__ = ["Problem", "read_problem"]
