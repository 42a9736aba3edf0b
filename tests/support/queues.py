"""Workers on a simulated clock."""

import heapq

import numpy as np


def drain(optimizer, objective, workers, seconds=None, every=(1, None), seed=0):
    """Run to the end. `every` is a number of results, and a function that swaps the optimizer."""
    rng, running, now = np.random.default_rng(seed), [], 0.0
    while not optimizer.done:
        trials = optimizer.suggest(workers - len(running))
        for id, x in zip(trials.ids.tolist(), trials.x, strict=True):
            taken = rng.lognormal() * (seconds(x) if seconds else 1)
            heapq.heappush(running, (now + taken, id, x))
        now, id, x = heapq.heappop(running)
        optimizer.tell([objective(x)], ids=[id])
        if every[1] and optimizer.nfev % every[0] == 0:
            optimizer = every[1](optimizer)
    assert not running
    return optimizer
