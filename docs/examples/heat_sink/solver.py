"""A heat sink in still air: reads a design as JSON, and prints what it weighs and how it cools.

The temperature along one fin is stepped in time until it settles. The mesh has a fixed spacing, so
a tall fin takes far longer than a short one.
"""

import json
import sys

SIDE = 0.1  # m, of the square base
AIR, BASE = 298.0, 353.0  # K
POWER = 30.0  # W, to be carried off with the base at that temperature
CELL = 0.002  # m
RADIATION = 0.85 * 5.67e-8  # W/(m² K⁴), for a black finish
METALS = {"aluminium": (205, 2700), "copper": (390, 8960)}  # W/(m K), and kg/m³


def convection(gap):
    """W/(m² K) between upright plates. A narrow gap chokes the draught."""
    elenbaas = 7.5e7 * (BASE - AIR) * gap**4 / SIDE
    return 0.028 / gap * (576 / elenbaas**2 + 2.873 / elenbaas**0.5) ** -0.5


def settle(height, thickness, conductivity, loss):
    """The steady temperature of each cell from root to tip, and the steps that it took."""
    cells = max(4, round(height / CELL))
    cooling = 2 * (height / cells) ** 2 / (conductivity * thickness)
    now, steps, change = [AIR] * cells, 0, 1.0
    while change > 1e-7:
        rows = zip([2 * BASE - now[0], *now[:-1]], now, [*now[1:], now[-1]], strict=True)
        rates = [below - 2 * here + above - cooling * loss(here) for below, here, above in rows]
        now = [here + 0.4 * rate for here, rate in zip(now, rates, strict=True)]
        steps, change = steps + 1, max(map(abs, rates))
    return now, steps


def simulate(fins, height, thickness, metal):
    conductivity, density = METALS[metal]
    height, thickness = height / 1000, thickness / 1000
    gap = (SIDE - fins * thickness) / (fins - 1)
    if gap <= 0:
        return {"value": None}  # the fins overlap: a failed point
    film, view = convection(gap), gap / (gap + 2 * height)

    def loss(temperature):
        return film * (temperature - AIR) + view * RADIATION * (temperature**4 - AIR**4)

    temperatures, steps = settle(height, thickness, conductivity, loss)
    watts = 2 * fins * SIDE * height * sum(map(loss, temperatures)) / len(temperatures)
    return {
        "value": 1000 * density * fins * SIDE * height * thickness,  # grams
        "inequalities": {"cooling": 1 - watts / POWER, "slenderness": height / thickness / 50 - 1},
        "outputs": {"watts": watts, "tip_celsius": temperatures[-1] - 273.15, "steps": steps},
    }


if __name__ == "__main__":
    print(json.dumps(simulate(**json.load(sys.stdin))))
