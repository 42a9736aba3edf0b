"""What the speed benchmarks share. Import it before NumPy, which it keeps to one thread."""

import os
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np  # noqa: E402


class Sphere:
    """An objective so cheap that the optimizer's own work is what gets timed."""

    def __init__(self, dim):
        self.bounds, self.count = [(-5, 5)] * dim, 0

    def of_rows(self, x):
        self.count += len(x)
        return np.einsum("ij,ij->i", x, x)

    def of_point(self, x):
        self.count += 1
        return float(x @ x)


def microseconds(solve, dim):
    """The CPU time of `solve(sphere)`, for each point that it evaluates."""
    sphere = Sphere(dim)
    start = time.process_time()
    solve(sphere)
    return (time.process_time() - start) * 1e6 / sphere.count
