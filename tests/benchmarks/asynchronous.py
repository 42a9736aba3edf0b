"""Asynchronous runs: what they gain, what they lose, and what the driver costs.

deadline  BBOB in 10-D on 32 simulated workers, until time 150. An evaluation takes a log-normal
          time with mean 1. Solved is the share of 51 error targets reached, from 100 to 1e-8.
quality   The same for a fixed 10,000 evaluations, so that waiting costs nothing. With "slow good",
          a point better than the median of the last 100 takes ten times as long.
threads   The share of their time that 16 real threads spend in an objective that sleeps.
driver    The driver's own time for each result, with 1,000 points in flight.

    python asynchronous.py [deadline quality threads driver]
"""

import heapq
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import ioh
import numpy as np

import diffolve

PRESETS = {"default": None, "lshade": "lshade", "auto": "auto"}
TARGETS = np.logspace(2, -8, 51)
DIM, WORKERS = 10, 32


def simulate(problem, preset, asynchronous, budget, deadline=np.inf, slow_good=False):
    """The share of targets reached, and the share of the workers' time in use."""
    seed = 1000 * problem.meta_data.problem_id + problem.meta_data.instance
    rng, running, recent = np.random.default_rng(seed), [], deque(maxlen=100)
    optimizer = diffolve.Optimizer(
        [(-5, 5)] * DIM, config=preset, budget=budget, seed=seed, asynchronous=asynchronous
    )
    now, worked, error = 0.0, 0.0, np.inf
    while not optimizer.done and error > TARGETS[-1]:
        trials = optimizer.suggest(WORKERS - len(running))
        for id, x in zip(trials.ids.tolist(), trials.x, strict=True):
            value, seconds = problem(x), rng.lognormal(-0.5, 1)
            recent.append(value)
            if slow_good and 2 * sum(value < each for each in recent) > len(recent):
                seconds *= 10
            heapq.heappush(running, (now + seconds, id, value))
        end = min(running[0][0], deadline)
        now, worked = end, worked + len(running) * (end - now)
        if now == deadline:
            break
        _, id, value = heapq.heappop(running)
        error = min(error, value - problem.optimum.y)
        optimizer.tell([value], ids=[id])
    return np.mean(error <= TARGETS), worked / (WORKERS * now)


def on_bbob(instances, *arguments, **settings):
    problems = (ioh.get_problem(f, i, DIM) for f in range(1, 25) for i in instances)
    return np.array([simulate(problem, *arguments, **settings) for problem in problems])


def deadline():
    for name, preset in PRESETS.items():
        for width in (False, WORKERS):
            solved, busy = on_bbob((11, 12, 13), preset, width, 150 * WORKERS, 150).mean(axis=0)
            print(f"{name:8} asynchronous={width!s:6} solved {solved:.3f} busy {busy:.1%}")


def quality():
    for name, preset in PRESETS.items():
        waiting = on_bbob((11, 12), preset, False, 10_000)[:, 0]
        print(f"{name:8} synchronous {waiting.mean():.3f}", end="")
        for label, slow_good in (("asynchronous", False), ("slow good", True)):
            found = on_bbob((11, 12), preset, WORKERS, 10_000, slow_good=slow_good)[:, 0]
            error = np.std(found - waiting, ddof=1) / len(found) ** 0.5
            print(f" | {label} {found.mean():.3f} (gap ±{error:.3f})", end="", flush=True)
        print()


def threads():
    rng, slept = np.random.default_rng(0), []

    def sleeping(x):
        start = time.perf_counter()
        time.sleep(0.05 * rng.lognormal(-0.5, 1))
        slept.append(time.perf_counter() - start)
        return x @ x

    for name, preset in PRESETS.items():
        for asynchronous, budget in ((False, 800), (True, 4000)):
            call = {"config": preset, "budget": budget, "asynchronous": asynchronous, "seed": 1}
            slept.clear()
            with ThreadPoolExecutor(16) as pool:
                start = time.perf_counter()
                diffolve.minimize(sleeping, [(-5, 5)] * DIM, workers=pool, **call)
                busy = sum(slept) / 16 / (time.perf_counter() - start)
            print(f"{name:8} asynchronous={asynchronous!s:6} busy {busy:.1%}")


def driver():
    budget, rng = 20_000, np.random.default_rng(0)
    for name, preset in PRESETS.items():
        call = {"config": preset, "budget": budget, "seed": 1, "asynchronous": 1000}
        optimizer, running = diffolve.Optimizer([(-5, 5)] * DIM, **call), []
        picks, start = iter(rng.random(budget).tolist()), time.process_time()
        while not optimizer.done:
            trials = optimizer.suggest(1000 - len(running))
            running += zip(trials.ids.tolist(), trials.x, strict=True)
            id, x = running.pop(int(next(picks) * len(running)))
            optimizer.tell([x @ x], ids=[id])
        by_hand, start = time.process_time() - start, time.thread_time()
        with ThreadPoolExecutor(1000) as pool:
            diffolve.minimize(
                lambda x: time.sleep(0.1) or x @ x, [(-5, 5)] * DIM, workers=pool, **call
            )
            managed = time.thread_time() - start
        print(
            f"{name:8} suggest and tell {1e6 * by_hand / budget:.0f} us, "
            f"minimize on threads {1e6 * managed / budget:.0f} us"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("deadline", "quality", "threads", "driver"):
        print(f"-- {part}")
        globals()[part]()
