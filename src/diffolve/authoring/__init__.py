"""What a component is written with, and the data that hooks see.

Private: these names are public at the top of `diffolve`.
"""

from diffolve.authoring.arrays import (
    REJECTED,
    Array,
    Floats,
    Mask,
    Params,
    PerTrial,
    Rows,
    all_rows,
)
from diffolve.authoring.box import Box
from diffolve.authoring.components import Child, component, hookimpl, option
from diffolve.authoring.donors import Donors, nearest_others
from diffolve.authoring.draws import distinct_donors, drawn_ahead, random_mask, random_rows
from diffolve.authoring.fit import FitSettings
from diffolve.authoring.operators import add_differences, binomial_mask
from diffolve.authoring.optima import OptimaSettings
from diffolve.authoring.outcome import Outcome
from diffolve.authoring.points import Points
from diffolve.authoring.run import Best, Run
from diffolve.authoring.units import Units

__all__ = [
    "REJECTED",
    "Array",
    "Best",
    "Box",
    "Child",
    "Donors",
    "FitSettings",
    "Floats",
    "Mask",
    "OptimaSettings",
    "Outcome",
    "Params",
    "PerTrial",
    "Points",
    "Rows",
    "Run",
    "Units",
    "add_differences",
    "all_rows",
    "binomial_mask",
    "component",
    "distinct_donors",
    "drawn_ahead",
    "hookimpl",
    "nearest_others",
    "option",
    "random_mask",
    "random_rows",
]
