import pickle

import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Evaluation, Optimizer

BOX = [(-5, 5)] * 2


def bowl(x):
    return ((x - 1) ** 2).sum(axis=-1)


def noisy_bowl(seed, log=None):
    rng = np.random.default_rng(seed)

    def objective(x):
        f = bowl(x) + rng.normal(0, 0.5, len(x))
        if log is not None:
            log.extend(zip(x.tolist(), f, strict=True))
        return f

    return objective


def solve(objective, **given):
    settings = {"budget": 800, "seed": 1, "vectorized": True, "noisy": True} | given
    return diffolve.minimize(objective, BOX, **settings)


def test_the_estimate_is_unbiased_and_its_error_true():
    results = [solve(noisy_bowl(seed), seed=seed) for seed in range(60)]
    scores = np.array([(each.fun - bowl(each.x)) / each.fun_error for each in results])
    assert abs(scores.mean()) < 0.35 and 0.8 < scores.std() < 1.3
    plain = [solve(noisy_bowl(seed), seed=seed, noisy=False) for seed in range(20)]
    assert np.mean([bowl(r.x) for r in results]) < np.mean([bowl(r.x) for r in plain]) / 2


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"config": "auto"},
        {"config": "lsrtde"},
        {"config": "auto", "asynchronous": 7},
        {"config": {"stopping": {"name": "generations", "limit": 5}}},
        {"integrality": [True, False]},
    ],
)
def test_the_value_is_the_mean_of_the_last_evaluations(given):
    log = []
    result = solve(noisy_bowl(1, log), **given)
    points, values = zip(*log[-20:], strict=True)
    assert len(log) == result.nfev <= 800 and all(x == result.x.tolist() for x in points)
    assert result.fun == pytest.approx(np.mean(values))
    assert result.fun_error == pytest.approx(np.std(values, ddof=1) / 20**0.5)
    assert f"+/- {result.fun_error:.3g}" in str(result)


@pytest.mark.parametrize("chance", [0.02, 0.97])
def test_the_error_of_a_rare_outcome_covers_its_chance(chance):
    rng = np.random.default_rng(0)
    for seed in range(10):
        result = solve(lambda x: 1.0 * (rng.random(len(x)) < chance), budget=400, seed=seed)
        assert abs(result.fun - chance) < 2 * result.fun_error < 0.3


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 5}])
def test_after_an_early_stop_the_race_is_short_too(mode):
    config = {"stopping": {"name": "generations", "limit": 5}}
    result = solve(noisy_bowl(1), config=config, budget=100_000, **mode)
    assert result.nfev < 400 and result.fun_error > 0


def test_maximizing_keeps_the_sign():
    objective = noisy_bowl(1)
    result = diffolve.maximize(
        lambda x: 7 - objective(x), BOX, budget=800, seed=1, vectorized=True, noisy=True
    )
    assert result.fun == pytest.approx(7, abs=0.5) and result.fun_error > 0


def test_without_noise_the_answer_is_the_best_point():
    result = solve(bowl)
    assert result.fun == bowl(result.x) and result.fun_error < 1e-4
    assert result.fun <= result.history[-1, 1]


def test_constraints_and_outputs_belong_to_the_answer():
    objective = noisy_bowl(2)
    result = solve(lambda x: Evaluation(objective(x), {"left": x[:, 0]}, outputs={"y": x[:, 1]}))
    assert result.feasible and result.constraints == {"left": result.x[0]}
    assert result.outputs == {"y": result.x[1]}


def test_failures_are_left_out_of_the_mean():
    objective, rng = noisy_bowl(3), np.random.default_rng(0)
    result = solve(lambda x: np.where(rng.random(len(x)) < 0.3, np.nan, objective(x)))
    assert abs(result.fun - bowl(result.x)) < 3 * result.fun_error < 0.7


def test_a_run_that_the_callback_stops_claims_no_error():
    result = solve(noisy_bowl(1), callback=lambda result: result.nfev > 200)
    assert np.isnan(result.fun_error) and "noise flatters" in str(result)


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 5}])
def test_it_resumes_in_the_middle_of_the_race(mode):
    def finish(reload):
        optimizer = Optimizer(BOX, noisy=True, config="auto", budget=400, seed=1, **mode)
        objective = noisy_bowl(1)
        while not optimizer.done:
            optimizer.tell(objective(optimizer.ask()[:7]))
            if reload and optimizer.nfev > 340:
                optimizer = pickle.loads(pickle.dumps(optimizer))
        return optimizer.result().to_dict()

    assert finish(True) == finish(False)


@pytest.mark.parametrize(("given", "message"), [({"cache": True}, "cache"), ({"budget": 39}, "40")])
def test_what_cannot_work_is_refused(given, message):
    with pytest.raises(ConfigError, match=message):
        solve(bowl, **given)
