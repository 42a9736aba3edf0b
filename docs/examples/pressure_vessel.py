"""The cheapest cylindrical pressure vessel with hemispherical heads. Lengths are in inches.

Plate comes in sixteenths of an inch, so both thicknesses are discrete. The best design costs
6059.714. An argument sets the budget.
"""

import math
import sys

import diffolve

PLATES = [sixteenths / 16 for sixteenths in range(1, 100)]


def cost(v):
    shell, head, radius, length = v["shell"], v["head"], v["radius"], v["length"]
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    welding = 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
    return material + welding


def strength(v):
    """Each plate must be thick enough for the radius."""
    return [0.0193 * v["radius"] - v["shell"], 0.00954 * v["radius"] - v["head"]]


def capacity(v):
    """It must hold 750 cubic feet."""
    volume = math.pi * v["radius"] ** 2 * (v["length"] + 4 / 3 * v["radius"])
    return 1 - volume / 1_296_000


result = diffolve.minimize(
    cost,
    {
        "shell": diffolve.Choice(PLATES),
        "head": diffolve.Choice(PLATES),
        "radius": diffolve.Real(10, 200),
        "length": diffolve.Real(10, 200),
    },
    constraints=[strength, capacity],
    budget=int(sys.argv[1]) if len(sys.argv) > 1 else 40_000,
    seed=1,
)
print(result)
