import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import rosen

import diffolve
from diffolve import Choice, Evaluation, Integer, Optimizer, Permutation, Real

OFF = {"preset": "auto", "extras.surrogate.max_budget": 0}
MIXED = {
    "kind": Choice(["a", "b", "c"]),
    "n": Integer(1, 40),
    "rate": Real(1e-4, 1, log=True),
    "extra": Real(0, 1, when={"kind": "b"}),
}
SMALL = {"kind": Choice(["a", "b"]), "n": Integer(1, 6), "m": Integer(1, 4, when={"kind": "b"})}


def loss(p):
    branch = (p["extra"] - 0.3) ** 2 if p["kind"] == "b" else 1.0
    return branch + (p["n"] - 27) ** 2 / 100 + (math.log10(p["rate"]) + 2.5) ** 2


def trials(objective, bounds, config="auto", seed=1, **settings):
    seen = []

    def noted(point):
        seen.append(tuple(point.items() if isinstance(point, dict) else point))
        return objective(point)

    return diffolve.minimize(noted, bounds, config=config, seed=seed, **settings), seen


@pytest.mark.parametrize(
    "settings",
    [{}, {"asynchronous": 4}, {"config": {"preset": "auto", "extras.surrogate.batch": 4}}],
)
def test_it_solves_a_conditional_problem_in_few_trials(settings):
    result, seen = trials(loss, MIXED, budget=70, **settings)
    assert result.fun < 0.01 and len(set(seen)) == 70


def test_a_batch_has_the_size_that_was_asked_for():
    config = {"preset": "auto", "extras.surrogate.batch": 6}
    optimizer = Optimizer([Integer(0, 50)] * 3, config=config, budget=40, seed=1)
    optimizer.tell(optimizer.ask().sum(axis=1))
    assert len(np.unique(optimizer.ask(), axis=0)) == 6


def on_threads(count, objective=loss, stop_at=math.inf, **settings):
    """The result, the points and the size of each batch after the first."""
    counts = []

    def callback(result):
        counts.append(result.nfev)
        if result.nfev >= stop_at:
            raise KeyboardInterrupt

    with ThreadPoolExecutor(count) as pool:
        settings |= {"workers": pool, "callback": callback, "verify": False}
        return *trials(objective, MIXED, budget=66, **settings), np.diff([10, *counts]).tolist()


@pytest.mark.parametrize(("workers", "sizes"), [(8, [8] * 7), (50, [10, 20, 26])])
def test_a_batch_has_a_point_for_each_worker_but_at_most_doubles_the_points(workers, sizes):
    assert on_threads(workers)[2] == sizes


def test_a_set_batch_makes_the_run_the_same_on_any_workers():
    config = {"preset": "auto", "extras.surrogate.batch": 4}
    serial = trials(loss, MIXED, config, budget=66)[1]
    assert set(on_threads(7, config=config)[1]) == set(serial)


def test_batches_serve_constraints_and_failures_together():
    def objective(p):
        return Evaluation(math.nan if p["n"] < 10 else loss(p), inequalities=[p["n"] - 22])

    result, seen, _ = on_threads(4, objective)
    assert result.feasible and result.fun < 0.3 and len(set(seen)) == 66


def test_a_resume_on_other_workers_goes_on_bit_for_bit(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        on_threads(8, stop_at=26, checkpoint=tmp_path / "run")
    resumed, seen, _ = on_threads(3, checkpoint=tmp_path / "run")
    whole, all_seen, _ = on_threads(8)
    assert set(seen) == set(all_seen[26:]) and resumed.fun == whole.fun


@pytest.mark.parametrize("asynchronous", [False, 3])
def test_no_point_is_repeated_while_others_are_left(asynchronous):
    def objective(p):
        return p["n"] + p.get("m", 2.5)

    result, seen = trials(objective, SMALL, budget=45, asynchronous=asynchronous)
    assert len(set(seen[:30])) == 30 and result.nfev == 45


def test_the_trials_of_a_generation_are_no_repeats_either():
    _, seen = trials(np.sum, [Integer(0, 4)] * 3, budget=125)
    assert len(set(seen)) == 125


@pytest.mark.parametrize("batch", [1, 4])
def test_known_points_beyond_the_population_are_not_evaluated_again(batch):
    grid = np.array([*itertools.product(range(6), repeat=2)], float)
    config = {"preset": "auto", "extras.surrogate.batch": batch}
    known = grid[6:], grid[6:].sum(axis=1)
    _, seen = trials(np.sum, [Integer(0, 5)] * 2, config, budget=7, known=known)
    assert sorted(seen[1:]) == [*map(tuple, grid[:6])]


def test_it_finds_an_optimum_on_a_constraint():
    def objective(x):
        return Evaluation((x[0] - 3) ** 2 + x[1] + x[2], inequalities=[4 - x[1] * x[2]])

    result, _ = trials(objective, [Integer(0, 9), Real(0, 9), Real(0, 9)], budget=60)
    assert result.feasible and result.fun < 4.01


def test_it_meets_an_equality_in_whole_numbers():
    def objective(x):
        return Evaluation(((x - [2, 9, 5]) ** 2).sum(), equalities=[x.sum() - 19])

    result, _ = trials(objective, [Integer(0, 20)] * 3, budget=50)
    assert result.feasible and result.fun == 3


def test_it_keeps_away_from_failures():
    result, _ = trials(lambda p: math.nan if p["n"] < 20 else loss(p), MIXED, budget=70)
    assert result.fun < 0.1 and result.nfailed < 20


@pytest.mark.parametrize("asynchronous", [False, 3])
def test_a_resumed_run_goes_on_bit_for_bit(tmp_path, asynchronous):
    def go_on(optimizer, until):
        asked = []
        while optimizer.nfev < until:
            asked.append((x := optimizer.ask()).tobytes())
            optimizer.tell(np.square(x - 2.2).sum(axis=1), inequalities=3 - x[:, :1])
        return asked

    bounds = [Integer(0, 9), Real(0, 9)]
    optimizer = Optimizer(bounds, config="auto", budget=30, seed=1, asynchronous=asynchronous)
    go_on(optimizer, 17)
    optimizer.save(tmp_path / "run")
    assert go_on(Optimizer.load(tmp_path / "run"), 30) == go_on(optimizer, 30)


def test_a_flat_function_gets_almost_no_tiny_steps():
    result, seen = trials(lambda x: np.floor(50 * ((x - 0.3) ** 2).sum()), [(0, 1)] * 6, budget=60)
    x = np.array(seen)
    assert sum(abs(x[:i] - x[i]).max(axis=1).min() < 1e-7 for i in range(1, 60)) <= 6
    assert result.fun == 0


def test_a_rough_function_is_not_searched_in_the_corners_of_the_box():
    def rough(p):
        a, b, c = p["a"], p["b"], p["c"]
        return (a - 0.4) ** 2 + 0.1 * math.sin(1e4 * (a + 2 * b + 3 * c + p["n"]))

    space = {"n": Integer(1, 9)} | dict.fromkeys("abc", Real(0, 1))
    _, seen = trials(rough, space, budget=60)
    assert sum(any(dict(point)[name] in (0, 1) for name in "abc") for point in seen) <= 10


def test_rounded_values_are_left_to_the_descents():
    def objective(x):
        return float(f"{rosen(x):.6g}")

    result, _ = trials(objective, [(-3, 3)] * 2, budget=400)
    assert result.fun < 1e-9


def test_the_descents_finish_what_it_has_begun():
    def objective(x):
        return (x[0] - 7) ** 2 + rosen(x[1:])

    config = {"preset": "auto", "extras.surrogate.evaluations": 40}
    result, _ = trials(objective, [Integer(0, 30), *[Real(-2, 2)] * 2], config, budget=600)
    assert result.fun < 1e-9


@pytest.mark.parametrize(
    ("objective", "bounds", "settings"),
    [
        (rosen, [(-3, 3)] * 4, {"budget": 100}),
        (loss, MIXED, {"budget": 2001}),
        (loss, MIXED, {"budget": 100, "noisy": True}),
        (lambda p: p["order"][0], {"order": Permutation(6)}, {"budget": 60}),
    ],
)
def test_where_it_is_idle_it_changes_nothing(objective, bounds, settings):
    on, off = (trials(objective, bounds, config, **settings)[1] for config in ("auto", OFF))
    assert repr(on) == repr(off)


def test_the_size_of_a_blow_up_does_not_matter():
    def with_blow_up(size):
        return trials(lambda p: size if p["rate"] > 0.2 else loss(p), MIXED, budget=40)[1]

    assert with_blow_up(1e3) == with_blow_up(1e30)
