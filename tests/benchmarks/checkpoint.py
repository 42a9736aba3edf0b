"""What `checkpoint=` adds to each evaluation of an objective that costs next to nothing.

Runs with and without a checkpoint take turns, and the figures compare the least CPU time of each.
"""

import tempfile
from pathlib import Path

from _timing import microseconds

import diffolve

REPEATS = 3
CASES = {
    "vectorized, 10 variables": (10, {"vectorized": True, "budget": 500_000}),
    "vectorized, 1,000 variables": (1000, {"vectorized": True, "budget": 100_000}),
    "lshade, 100 variables": (100, {"vectorized": True, "budget": 300_000, "config": "lshade"}),
    "point by point": (10, {"budget": 300_000}),
    "point by point, immediate": (10, {"budget": 50_000, "config": {"update": "immediate"}}),
}


def cost(dim, settings, checkpoint):
    def solve(sphere):
        objective = sphere.of_rows if settings.get("vectorized") else sphere.of_point
        diffolve.minimize(objective, sphere.bounds, seed=1, checkpoint=checkpoint, **settings)

    return microseconds(solve, dim)


if __name__ == "__main__":
    print(f"{'us for each evaluation':28}{'without':>9}{'added':>8}{'file':>10}")
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, str(repeat)) for repeat in range(REPEATS)]
            pairs = [(cost(*case, None), cost(*case, path)) for path in paths]
            without, saved = map(min, zip(*pairs, strict=True))
            size = paths[0].stat().st_size
        print(f"{name:28}{without:9.2f}{saved - without:8.2f}{size / 1e3:8.0f}kB")
