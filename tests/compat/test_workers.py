"""`workers`, with real processes."""

import multiprocessing
import os

import numpy as np
import psutil
import pytest
from scipy.optimize import NonlinearConstraint, rosen

from diffolve.compat import differential_evolution

BOX = [(-5, 5)] * 2
SHORT = {"maxiter": 3, "updating": "deferred", "rng": 1}


@pytest.mark.parametrize("workers", [2, -1])
def test_lambdas_run_elsewhere_and_give_the_same_result(workers, tmp_path):
    def noted(x, shift):
        (tmp_path / str(os.getpid())).touch()
        return ((x - shift) ** 2).sum()

    limit = NonlinearConstraint(lambda x: x[0], 0, np.inf)
    options = {"args": (1.0,), "constraints": limit, "polish": False, **SHORT}
    pooled = differential_evolution(noted, BOX, workers=workers, **options)
    pids = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    assert pids
    assert not any(map(psutil.pid_exists, pids))
    np.testing.assert_equal(dict(pooled), dict(differential_evolution(noted, BOX, **options)))


def test_a_pools_map_also_serves_the_polish():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pooled = differential_evolution(rosen, BOX, workers=pool.map, **SHORT)
    assert "jac" in pooled
    np.testing.assert_equal(dict(pooled), dict(differential_evolution(rosen, BOX, **SHORT)))


def test_a_dying_worker_is_an_error_with_the_result_so_far():
    init = np.linspace(1, 4, 10).reshape(5, 2)

    def fatal(x):
        return x.sum() if x.tolist() in init.tolist() else os._exit(1)

    with pytest.raises(RuntimeError, match="worker") as caught:
        differential_evolution(fatal, BOX, init=init, workers=2, **SHORT)
    assert caught.value.diffolve_result.fun == init[0].sum()


def test_an_exception_in_a_worker_keeps_its_type():
    with pytest.raises(ZeroDivisionError):
        differential_evolution(lambda x: 1 // 0, BOX, workers=2, **SHORT)


@pytest.mark.parametrize("error", [KeyboardInterrupt, StopIteration])
@pytest.mark.parametrize("constraints", [(), NonlinearConstraint(lambda x: x[0], -4, 4)])
def test_the_best_point_of_an_unfinished_generation_is_kept(error, constraints):
    calls = []

    def falling(x):
        if len(calls) == 45:
            raise error
        calls.append(x.copy())
        return -len(calls)

    with pytest.raises(error) as caught:
        differential_evolution(falling, BOX, constraints=constraints, **SHORT)
    so_far = caught.value.diffolve_result
    assert (so_far.fun, so_far.nfev, so_far.x.tolist()) == (-45, 45, calls[-1].tolist())
