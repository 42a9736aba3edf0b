"""How much faster two workers are than one, with an objective of 10 ms.

Whole calls are timed by the wall clock, so starting and ending the workers counts. One objective
computes for 10 ms of CPU time, and needs two idle cores to gain; the other sleeps for 10 ms, and
so shows the overhead alone.
"""

import time

import diffolve

BUDGET = 2000
SECONDS = 0.01


def computing(x):
    end = time.process_time() + SECONDS
    while time.process_time() < end:
        pass
    return x @ x


def waiting(x):
    time.sleep(SECONDS)
    return x @ x


def timed(objective, workers):
    start = time.perf_counter()
    result = diffolve.minimize(objective, [(-5, 5)] * 10, budget=BUDGET, seed=1, workers=workers)
    return time.perf_counter() - start, result.to_dict()


if __name__ == "__main__":
    for objective in (computing, waiting):
        (one, expected), (two, found) = timed(objective, 1), timed(objective, 2)
        print(
            f"{objective.__name__:>9}: 1 worker {one:.1f} s, 2 workers {two:.1f} s, "
            f"ratio {one / two:.2f}, same result: {found == expected}"
        )
