"""Engineering design problems, with constraints as g <= 0. Each takes (d,) or (n, d).

Formulas and best known values are those of problems RC17 and RC18 in the CEC 2020 suite of
real-world constrained problems.
"""

from typing import Any

import numpy as np

from diffolve.authoring.arrays import Floats

_PLATE_STEPS = np.array([0.0625, 0.0625, 1, 1])


def vessel_cost(x: Floats) -> Any:
    """The cost of a pressure vessel, from shell and head thickness, radius and length."""
    shell, head, radius, length = x.T
    return (
        0.6224 * shell * radius * length
        + 1.7781 * head * radius**2
        + 3.1661 * shell**2 * length
        + 19.84 * shell**2 * radius
    )


def vessel_limits(x: Floats) -> Floats:
    shell, head, radius, length = x.T
    volume = np.pi * radius**2 * length + 4 / 3 * np.pi * radius**3
    limits = [0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume, length - 240]
    return np.stack(limits, axis=-1)


def plate_vessel_cost(x: Floats) -> Any:
    """The pressure vessel, with both thicknesses in whole sixteenths of an inch."""
    return vessel_cost(x * _PLATE_STEPS)


def plate_vessel_limits(x: Floats) -> Floats:
    return vessel_limits(x * _PLATE_STEPS)


def spring_weight(x: Floats) -> Any:
    """The weight of a coil spring, from wire diameter, coil diameter and active turns."""
    wire, coil, turns = x.T
    return wire**2 * coil * (turns + 2)


def spring_limits(x: Floats) -> Floats:
    wire, coil, turns = x.T
    deflection = 1 - coil**3 * turns / (71785 * wire**4)
    with np.errstate(divide="ignore"):  # a wire as thick as the coil is infinitely stressed
        shear = (4 * coil**2 - wire * coil) / (12566 * wire**3 * (coil - wire))
    surge = 1 - 140.45 * wire / (coil**2 * turns)
    limits = [deflection, shear + 1 / (5108 * wire**2) - 1, surge, (wire + coil) / 1.5 - 1]
    return np.stack(limits, axis=-1)
