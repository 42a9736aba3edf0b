"""What `checkpoint=` adds to a run. The target is under 5%.

The objectives cost next to nothing, which is the worst case, but for one of 1 ms. Runs with and
without a checkpoint take turns, and the figure compares the fastest of each by the wall clock.
The share of the time that went into writing files is measured within the runs, so it is far less
sensitive to a busy machine.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import diffolve
from diffolve.storage.autosave import Autosave

REPEATS = 3


def rows(x):
    return np.einsum("ij,ij->i", x, x)


def point(x):
    return x @ x


def slow(x):
    time.sleep(0.001)
    return x @ x


CASES = {
    "vectorized, 10 variables": (rows, 10, {"vectorized": True, "budget": 2_000_000}),
    "vectorized, 1,000 variables": (rows, 1000, {"vectorized": True, "budget": 200_000}),
    "vectorized, lshade, 100 variables": (
        rows,
        100,
        {"vectorized": True, "budget": 500_000, "config": "lshade"},
    ),
    "point by point": (point, 10, {"budget": 1_000_000}),
    "point by point, immediate": (
        point,
        10,
        {"budget": 150_000, "config": {"update": "immediate"}},
    ),
    "1 ms objective": (slow, 10, {"budget": 2000}),
}
writing = []


def timed_write(*arguments, write=Autosave._timed_write):
    start = time.perf_counter()
    write(*arguments)
    writing.append(time.perf_counter() - start)


def timed(objective, dim, settings, checkpoint):
    start = time.perf_counter()
    diffolve.minimize(objective, [(-5, 5)] * dim, seed=1, checkpoint=checkpoint, **settings)
    return time.perf_counter() - start


if __name__ == "__main__":
    Autosave._timed_write = timed_write
    print(f"{'':34}{'without':>9}{'added':>8}{'writing':>9}{'one save':>10}{'file':>10}")
    for name, case in CASES.items():
        writing.clear()
        plain, saving = [], []
        with tempfile.TemporaryDirectory() as folder:
            for repeat in range(REPEATS):
                path = Path(folder, str(repeat))
                plain.append(timed(*case, None))
                saving.append(timed(*case, path))
            size = path.stat().st_size
        print(
            f"{name:34}{min(plain):8.2f}s{min(saving) / min(plain) - 1:8.1%}"
            f"{sum(writing) / sum(saving):9.1%}{np.median(writing) * 1e3:8.1f}ms"
            f"{size / 1e3:8.0f}kB"
        )
