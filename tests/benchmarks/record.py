"""What `record=` adds to each evaluation in 10 variables, and how fast `known=` reads it back.

Runs with and without a record take turns, and the figures compare the least CPU time of each.
"""

import tempfile
import time
from pathlib import Path

from _timing import Sphere, microseconds

import diffolve

REPEATS, DIM = 5, 10
CASES = {
    "vectorized": {"vectorized": True, "budget": 100_000},
    "point by point": {"budget": 100_000},
    "point by point, immediate": {"budget": 10_000, "config": {"update": "immediate"}},
    "asynchronous": {"budget": 5_000, "asynchronous": 8},
}


def cost(settings, record):
    def solve(sphere):
        objective = sphere.of_rows if settings.get("vectorized") else sphere.of_point
        diffolve.minimize(objective, sphere.bounds, seed=1, record=record, **settings)

    return microseconds(solve, DIM)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(f"{'us for each evaluation':28}{'without':>9}{'added':>8}")
        for name, settings in CASES.items():
            paths = [Path(folder, f"{name} {repeat}.csv") for repeat in range(REPEATS)]
            pairs = [(cost(settings, None), cost(settings, path)) for path in paths]
            without, recorded = map(min, zip(*pairs, strict=True))
            print(f"{name:28}{without:9.1f}{recorded - without:8.1f}")
        english, german = Path(folder, "vectorized 0.csv"), Path(folder, "german.csv")
        german.write_text(english.read_text().replace(",", ";").replace(".", ","))
        for name, path in {"as written": english, "with decimal commas": german}.items():
            start = time.process_time()
            diffolve.Optimizer(Sphere(DIM).bounds, known=path)
            print(f"reading 100,000 rows {name}: {time.process_time() - start:.1f} s")
