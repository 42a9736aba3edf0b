"""The default is the bare rule for as long as that can work, and goes on where it cannot."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import diffolve
from benchmarks.everyday import FAMILIES, bowl
from support.runs import B2, Recorded, finish, rastrigin, sph

BARE = "DE/rand/1/bin"
CORNER = [(0, 100)] * 2
PROBLEMS = {
    f"{family}: {name}": problem for family, each in FAMILIES.items() for name, problem in each()
}


def evaluated(function, bounds, config=None, seed=1, **arguments):
    f = Recorded(function)
    diffolve.minimize(f, bounds, config=config, seed=seed, vectorized=True, **arguments)
    return f.points


@pytest.mark.parametrize(
    ("function", "bounds", "arguments"),
    [
        (sph, B2, {"budget": 20_000}),
        (rastrigin, B2 * 5, {"budget": 20_000}),
        (sph, [*B2, (3, 3)], {"budget": 2000}),
        (sph, B2, {"budget": 2000, "integrality": [True, False]}),
        (sph, B2 * 2, {"budget": 4000, "constraints": lambda x: 1 - x.sum(axis=1)}),
        (lambda x: 0 * sph(x), B2, {"budget": 3000}),
    ],
    ids=["bowl", "rugged", "fixed", "integer", "inequality", "flat"],
)
def test_it_is_the_bare_rule_trial_for_trial(function, bounds, arguments):
    default, bare = (evaluated(function, bounds, config, **arguments) for config in (None, BARE))
    assert np.array_equal(default, bare)


def test_it_leaves_the_bare_rule_only_once_all_members_agree():
    default, bare = (diffolve.Optimizer(CORNER, config=c, seed=1) for c in (None, BARE))
    while np.array_equal(x := default.ask(), bare.ask()):
        for optimizer in (default, bare):
            optimizer.tell(bowl(0.01)(x))
    assert np.ptp(bare.result().population, axis=0).min() == 0


@pytest.mark.parametrize(
    "name",
    [
        "wide fits, data from t = 0: line in (0.0, 1000000000000.0)",
        "wide fits, data from t = 0: decay in (-1000000.0, 1000000.0)",
        "optima on and near bounds: near a corner, 2-D",
        "optima on and near bounds: kink near a corner, 2-D",
        "degenerate x0: copies, 3-D",
        "degenerate x0: a speck, 1-D",
        "other equalities: sphere in (-2, 2), 2-D",
        "other equalities: a can of one litre",
        "integers: near a corner, 2-D",
        "log scales and choices: log scale near a bound",
        "plateaus and NaN: NaN off a corner, 2-D",
    ],
)
def test_it_solves_what_the_bare_rule_misses(name):
    problem = PROBLEMS[name]
    assert all(problem.solved_by(problem.run(None, seed)) for seed in (1, 2))
    assert not problem.solved_by(problem.run(BARE, 1))


@pytest.mark.parametrize(
    "name",
    [
        "shares of a total: even, 20-D",
        "other equalities: Hock-Schittkowski 71",
        "integers: weighted total, 4-D",
    ],
)
def test_equalities_need_no_config(name):
    problem = PROBLEMS[name]
    assert problem.solved_by(problem.run(None, 1))


def test_a_residue_of_rounding_does_not_hide_that_members_lie_on_a_bound():
    x0 = np.random.default_rng(0).uniform(0, [1e-15, 100], (40, 2))
    assert (
        diffolve.minimize(bowl(0.01), CORNER, x0=x0, budget=4000, seed=1, vectorized=True).fun
        < 1e-9
    )


def test_a_config_can_remove_it():
    without = {"extras": [], "constraint_handling": "feasibility"}
    arguments = {"budget": 3000, "constraints": LinearConstraint([1, 1], 1, 1)}
    one, other = (evaluated(sph, CORNER, config, **arguments) for config in (without, BARE))
    assert np.array_equal(one, other)


@pytest.mark.parametrize(
    "config",
    [
        {"stopping": ["spread"]},
        {"stopping": [{"name": "stall", "generations": 15}]},
        {"update": "immediate"},
        {"population": "linear"},
        {"population": 8},
        {"mutation": "best"},
    ],
    ids=str,
)
@pytest.mark.parametrize("copies", [False, True])
def test_it_works_beside_other_parts(config, copies):
    size = len(diffolve.Optimizer(CORNER, config=config).ask())
    result = diffolve.minimize(
        bowl(0.01),
        CORNER,
        config=config,
        x0=[[30, 30]] * size if copies else None,
        seed=1,
        vectorized=True,
        callback=lambda result: result.fun < 1e-8,
    )
    assert result.fun < 1e-8


def test_spread_still_stops_at_a_true_corner():
    config = {"stopping": ["spread"]}
    result = diffolve.minimize(bowl(-1), CORNER, config=config, seed=1, vectorized=True)
    assert (result.stop_reason, result.fun) == ("spread", 2) and result.nfev < 2000


def test_no_scale_of_the_variables_or_values_changes_the_search():
    plain = evaluated(bowl(0.01), CORNER, budget=3000)
    for x_scale, f_scale in [(2.0**-200, 1), (2.0**200, 2.0**-500)]:

        def scaled(x, x_scale=x_scale, f_scale=f_scale):
            return f_scale * bowl(0.01)(x / x_scale)

        assert np.array_equal(
            evaluated(scaled, np.multiply(CORNER, x_scale), budget=3000) / x_scale, plain
        )


def test_an_optimum_on_a_bound_costs_few_evaluations():
    result = diffolve.minimize(
        lambda x: x[:, 0] + sph(x[:, 1:]), [(0, 1), *B2], budget=20_000, seed=1, vectorized=True
    )
    assert 0 < result.nfev - 40 * (result.nit + 1) < 0.1 * result.nfev


def test_a_population_in_the_wrong_basin_starts_over():
    def two_basins(x):
        return np.minimum(1 + bowl(3)(x), bowl(-3)(x))

    x0 = np.random.default_rng(0).normal(3, 0.1, (40, 2))
    arguments = {"x0": x0, "seed": 1, "vectorized": True}
    assert diffolve.minimize(two_basins, B2, **arguments).fun < 1e-9
    assert diffolve.minimize(two_basins, B2, config={"extras": []}, **arguments).fun == 1


def test_it_resumes_in_the_middle_of_a_search(tmp_path):
    def start():
        return diffolve.Optimizer(CORNER, x0=[[30, 30]] * 40, budget=700, seed=1)

    optimizer = start()
    for batch in finish(start(), bowl(0.01)):
        optimizer.save(tmp_path / "run")
        optimizer = diffolve.Optimizer.load(tmp_path / "run")
        assert np.array_equal(optimizer.ask(), batch)
        optimizer.tell(bowl(0.01)(batch))
    assert optimizer.done
