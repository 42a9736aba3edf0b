"""What a front promises, whatever the algorithm."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffolve
from diffolve import Choice, ConfigError, Evaluation, Integer, Optimizer, Permutation, Real

BOX = [(-2, 2)] * 3


def two(x):
    return np.stack([((x - 1) ** 2).sum(axis=-1), ((x + 1) ** 2).sum(axis=-1)], axis=-1)


def solve(objective=two, bounds=BOX, **given):
    return diffolve.pareto(
        objective, bounds, **{"objectives": 2, "size": 12, "budget": 400, "seed": 1} | given
    )


def dominates(a, b):
    return all(p <= q for p, q in zip(a, b, strict=True)) and tuple(a) != tuple(b)


@settings(max_examples=25)
@given(
    ways=st.lists(st.sampled_from(["min", "max"]), min_size=2, max_size=8),
    size=st.integers(2, 30),
    digits=st.sampled_from([0, 1, 15]),
    bad=st.sampled_from([None, np.nan, np.inf, -np.inf]),
    limit=st.sampled_from([None, 0.0, -1.9, -3.0]),
    asynchronous=st.sampled_from([False, 7]),
    seed=st.integers(0, 99),
)
def test_the_front_against_a_plain_loop(ways, size, digits, bad, limit, asynchronous, seed):
    centres, seen = np.random.default_rng(seed).uniform(-1, 1, (len(ways), 3)), {}
    signs = np.where(np.array(ways) == "max", -1, 1)

    def objective(x):
        f = (((x - centres) ** 2).sum(axis=1) * signs).round(digits)
        f[-1] = bad if bad is not None and x[1] > 0.5 else f[-1]
        if np.isfinite(f).all() and (limit is None or x[0] <= limit):
            seen[tuple(x)] = tuple(f * signs)
        return f if limit is None else Evaluation(f, [x[0] - limit])

    front = solve(
        objective, objectives=ways, size=size, budget=230, seed=seed, asynchronous=asynchronous
    )
    values = set(seen.values())
    best = {f for f in values if not any(dominates(other, f) for other in values)}
    reported = [tuple(f) for f in front.fun * signs]
    assert reported == [seen[tuple(x)] for x in front.x]
    assert set(reported) <= best and len(set(reported)) == len(front) == min(size, len(best))
    assert (front.feasible, front.nfev) == (bool(best), 230)


def test_scaling_or_shifting_an_objective_changes_nothing():
    def coarse(x):  # so that the sums below are exact
        return np.round(two(x) * 2**20) / 2**20

    plain = solve(coarse)
    moved = solve(
        lambda x: coarse(x) * [2.0**40, -(2.0**-30)] + [2.0**50, 0], objectives=["min", "max"]
    )
    assert np.array_equal(plain.x, moved.x)


@pytest.mark.parametrize(
    "given",
    [
        {"vectorized": True},
        {"objective": lambda x: tuple(two(x).T), "vectorized": True},
        {"objective": lambda x: dict(zip(("f1", "f0"), two(x).T[::-1], strict=True))},
        {"objective": lambda x: Evaluation(two(x).tolist(), outputs={"a": 1})},
        {"workers": 2},
        {"cache": True, "on_error": "skip"},
    ],
)
def test_each_way_to_evaluate_gives_the_same_front(given):
    assert np.array_equal(solve(**given).x, solve().x)


def test_constraints_outputs_and_names_stay_with_their_points():
    space = {
        "a": Real(0.1, 10, log=True),
        "n": Integer(1, 5),
        "c": Choice(["x", "y"]),
        "o": Permutation(3),
    }

    def objective(p):
        if p["n"] == 3:
            raise RuntimeError
        f = p["a"] * p["n"], p["a"] + p["o"][0] - (p["c"] == "y") / p["n"]
        return Evaluation(f, {"small": p["a"] - 5}, outputs={"n": p["n"]})

    ways = {"cost": "min", "range": "max"}
    front = solve(
        objective, space, objectives=ways, constraints=lambda p: 0.2 - p["a"], on_error="skip"
    )
    assert front.objectives == ways and front.nfailed and len(front) > 5
    for row, p in enumerate(front.params):
        assert (tuple(front.fun[row]), front.outputs[row]) == (objective(p).value, {"n": p["n"]})
        assert {name: each[row] for name, each in front.constraints.items()} == {
            "g0": 0.2 - p["a"],
            "small": p["a"] - 5,
        }
    assert json.loads(json.dumps(front.to_dict()))["fun"] == front.fun.tolist()


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 9}])
def test_ask_and_tell_resume_bit_for_bit(tmp_path, mode):
    def finish(optimizer, until=np.inf):
        while not optimizer.done and optimizer.nfev < until:
            optimizer.tell(two(optimizer.ask()[:30]))
        return optimizer.result().to_dict()

    optimizer = Optimizer(BOX, objectives=2, size=12, budget=400, seed=1, **mode)
    finish(optimizer, 215)
    optimizer.save(tmp_path / "run")
    twin, whole = pickle.loads(pickle.dumps(optimizer)), finish(optimizer)
    assert finish(Optimizer.load(tmp_path / "run")) | {"restored": 0} == finish(twin) == whole
    assert mode or whole == solve().to_dict()


def test_a_checkpoint_belongs_to_its_objectives(tmp_path):
    solve(checkpoint=tmp_path / "run", budget=200)
    with pytest.raises(ConfigError, match="another objective|other constraints"):
        solve(lambda x: two(x) * [1, 2], checkpoint=tmp_path / "run")
    with pytest.raises(ConfigError, match="with objectives"):
        solve(objectives=["min", "max"], checkpoint=tmp_path / "run")
    assert solve(checkpoint=tmp_path / "run").nfev == 400


def test_a_record_or_a_front_starts_another_run(tmp_path):
    first = solve(record=tmp_path / "run.csv", budget=1500)
    table = np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)
    points = np.column_stack([table[f"x{i}"] for i in range(3)])
    assert np.array_equal(np.column_stack([table["f0"], table["f1"]]), two(points))

    def gap(front):  # from the true front, on which all coordinates are equal
        return np.ptp(front.x, axis=1).mean()

    assert gap(solve(known=tmp_path / "run.csv", budget=150)) < gap(solve(budget=150))
    assert solve(known=(first.x, first.fun), budget=150).nfev == 150
    with pytest.raises(ConfigError, match="known is from another problem: .* f1"):
        solve(known=(first.x, first.fun * [1, 2]))


@pytest.mark.parametrize("preset", ["DE/best/2/exp", "jde", "lshade", "code"])
def test_presets_for_one_objective_get_the_parts_that_they_lack(preset):
    front = solve(config=preset, budget=1500)
    assert np.ptp(front.x, axis=1).mean() < 0.5 and front.fun.min(axis=0).max() < 0.5


def test_a_table_may_set_the_options_of_the_default_parts():
    front = solve(config={"population.factor": 1.0})
    assert set(front.traces["population size"][:, 1]) == {int(400**0.6)}


def test_a_part_that_reads_the_best_point_is_named():
    def towards_the_best(run, parents):
        return (parents.x + run.best.x) / 2

    with pytest.raises(ConfigError, match="towards_the_best.*a front has no best point"):
        diffolve.pareto(
            lambda x: x, [(0, 1)] * 2, objectives=2, config={"mutation": towards_the_best}
        )


@pytest.mark.parametrize(
    ("config", "culprit"),
    [
        ("auto", "[a-z_]+ '[a-z-]+'"),
        ({"extras": "polish"}, "polish"),
        ({"stopping": {"name": "target", "value": 0}}, "target"),
        ({"stopping": "stall"}, "stall"),
        ({"constraint_handling": "penalty"}, "penalty"),
        ({"selection": "greedy"}, "greedy"),
    ],
)
def test_a_part_that_needs_one_value_is_refused_at_once(config, culprit):
    with pytest.raises(ConfigError, match=f"{culprit}.*needs one value"):
        solve(lambda x: 1 / 0, config=config)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"objectives": 1}, ConfigError, "2 to 20"),
        ({"objectives": ["min", "most"]}, ConfigError, "'f1'"),
        ({"size": 1}, ConfigError, "size must"),
        ({"objectives": 3}, ValueError, r"expected \(3,\)"),
        ({"objective": lambda x: two(x).T, "vectorized": True}, ValueError, "expected"),
        ({"objective": lambda x: Evaluation(two(x), {"f0": 0})}, ValueError, "names both"),
    ],
)
def test_mistakes_are_named(given, error, message):
    with pytest.raises(error, match=message):
        solve(**given)


def test_with_one_objective_the_parts_for_several_are_the_plain_ones():
    parts = {"constraint_handling": "dominance", "selection": "non-dominated"}
    given = {"constraints": lambda x: -x[0], "budget": 600, "seed": 1}
    one, other = (
        diffolve.minimize(sum, BOX, config={"preset": "lshade"} | each, **given)
        for each in (parts, {})
    )
    assert np.array_equal(one.population, other.population)
