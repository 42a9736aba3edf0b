"""Differential evolution, built from parts that you can swap."""

import importlib
from typing import TYPE_CHECKING

from diffolve.authoring import (
    REJECTED,
    Array,
    Best,
    Box,
    Child,
    Donors,
    FitSettings,
    Floats,
    Mask,
    OptimaSettings,
    Outcome,
    Params,
    PerTrial,
    Points,
    Rows,
    Run,
    Units,
    add_differences,
    all_rows,
    binomial_mask,
    component,
    distinct_donors,
    drawn_ahead,
    hookimpl,
    nearest_others,
    option,
    random_mask,
    random_rows,
)
from diffolve.config.config import Config
from diffolve.errors import ConfigError, PluginError, WorkerError
from diffolve.results.fit_result import Alternative, FitResult
from diffolve.results.front import Front
from diffolve.results.intervals import Intervals
from diffolve.results.optima import Optima
from diffolve.results.result import Result
from diffolve.run.fit import fit, fit_curve
from diffolve.run.minimize import maximize, minimize
from diffolve.run.optima import optima
from diffolve.run.optimizer import Optimizer, Trials
from diffolve.run.pareto import pareto
from diffolve.space.evaluation import Evaluation
from diffolve.space.variables import Choice, Constant, Integer, Permutation, Real, Simplex

if TYPE_CHECKING:
    from diffolve import compat as compat
    from diffolve import optuna as optuna
    from diffolve import study as study
    from diffolve import testing as testing
    from diffolve import tune as tune
    from diffolve.problems import Problem
else:  # hidden from type checkers, which would otherwise accept any misspelt name

    def __getattr__(name: str) -> object:
        """Load what a plain run does not need on first use."""
        if name == "Problem":
            return importlib.import_module("diffolve.problems").Problem
        if name in ("compat", "optuna", "problems", "study", "testing", "tune"):
            return importlib.import_module(f"diffolve.{name}")
        raise AttributeError(f"module 'diffolve' has no attribute {name!r}")


__version__ = "0.3.0"

__all__ = [
    "REJECTED",
    "Alternative",
    "Array",
    "Best",
    "Box",
    "Child",
    "Choice",
    "Config",
    "ConfigError",
    "Constant",
    "Donors",
    "Evaluation",
    "FitResult",
    "FitSettings",
    "Floats",
    "Front",
    "Integer",
    "Intervals",
    "Mask",
    "Optima",
    "OptimaSettings",
    "Optimizer",
    "Outcome",
    "Params",
    "PerTrial",
    "Permutation",
    "PluginError",
    "Points",
    "Problem",
    "Real",
    "Result",
    "Rows",
    "Run",
    "Simplex",
    "Trials",
    "Units",
    "WorkerError",
    "add_differences",
    "all_rows",
    "binomial_mask",
    "component",
    "distinct_donors",
    "drawn_ahead",
    "fit",
    "fit_curve",
    "hookimpl",
    "maximize",
    "minimize",
    "optima",
    "nearest_others",
    "option",
    "pareto",
    "random_mask",
    "random_rows",
]
