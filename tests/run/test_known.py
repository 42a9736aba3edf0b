"""`known=`: earlier evaluations start the search, and the answer never rests on trust."""

import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Evaluation, Optimizer
from support.runs import B2, Recorded, finish, never_called, sph

POINTS = np.random.default_rng(0).uniform(-5, 5, (200, 2))
BEST = POINTS[sph(POINTS).argmin()]
modes = pytest.mark.parametrize(
    "settings", [{}, {"vectorized": True}, {"asynchronous": 8}], ids=str
)


@modes
@pytest.mark.parametrize("solve, sign", [(diffolve.minimize, 1), (diffolve.maximize, -1)])
def test_only_the_best_is_evaluated_again_and_the_others_become_members(settings, solve, sign):
    objective = Recorded(lambda x: sign * sph(x))
    result = solve(objective, B2, known=(POINTS, sign * sph(POINTS)), budget=1, **settings)
    assert objective.points.tolist() == [BEST.tolist()] and result.fun == sign * sph(BEST)
    assert sorted(sph(result.population)) == sorted(sph(POINTS))[:40]


def test_too_few_known_points_are_filled_up_and_x0_is_evaluated():
    objective = Recorded()
    result = diffolve.minimize(
        objective, B2, known=(POINTS[:5], sph(POINTS[:5])), x0=[3, 3], budget=36
    )
    assert len(result.population) == 40 and [3, 3] in objective.points.tolist()
    assert set(sph(POINTS[:5])) <= set(result.population_values)


@modes
def test_a_wrong_best_value_is_refused(settings, tmp_path):
    values, objective = sph(POINTS), Recorded()
    values[7] = -1
    with pytest.raises(ConfigError, match="known is from another problem.*value = -1"):
        diffolve.minimize(
            objective, B2, known=(POINTS, values), checkpoint=tmp_path / "run", **settings
        )
    assert len(objective.points) < 40
    mended = diffolve.minimize(
        sph, B2, known=(POINTS, sph(POINTS)), checkpoint=tmp_path / "run", budget=50, **settings
    )
    assert mended.nfev == 50


def test_a_wrong_value_of_another_point_is_never_reported():
    values = sph(POINTS)
    values[values.argmax()] = values.min() * 1.001
    result = diffolve.minimize(sph, B2, known=(POINTS, values), budget=30)
    assert result.fun == sph(result.x)


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_no_disagreement_but_a_shift_is(seed):
    rng = np.random.default_rng(seed)

    def noisy(x):
        return sph(x) + rng.normal(size=np.shape(sph(x)))

    known = POINTS, noisy(POINTS)
    assert diffolve.minimize(noisy, B2, known=known, budget=50).nfev == 50
    with pytest.raises(ConfigError, match="another problem"):
        diffolve.minimize(lambda x: noisy(x) + 1000, B2, known=known, budget=50)


def test_rounded_values_are_accepted_and_the_fresh_one_is_reported():
    rounded = np.vectorize(lambda number: float(f"{number:.6g}"))
    result = diffolve.minimize(sph, B2, known=(rounded(POINTS), rounded(sph(POINTS))), budget=1)
    assert result.fun == sph(result.x) == sph(rounded(BEST))


@modes
def test_constraint_functions_judge_the_known_points(settings):
    call = {"constraints": lambda x: 2 - x[..., 0], "budget": 1, **settings}
    result = diffolve.minimize(sph, B2, known=(POINTS, sph(POINTS)), **call)
    assert result.feasible and result.fun == sph(POINTS[POINTS[:, 0] >= 2]).min()


def test_constraints_that_only_the_simulation_gives_must_be_known_too():
    def simulate(x):
        return Evaluation(sph(x), [2 - x[0]])

    with pytest.raises(ConfigError, match="lacks the values of the constraints g0"):
        diffolve.minimize(simulate, B2, known=(POINTS, sph(POINTS)))
    assert diffolve.minimize(
        simulate, B2, known=(POINTS, sph(POINTS), 2 - POINTS[:, 0]), budget=1
    ).feasible


def test_failed_repeated_and_outside_points_are_left_out():
    known = [[1, 1], [1, 1], [0, 0], [9, 0], [2, 2]], [2, 2, np.nan, -5, 8]
    result = diffolve.minimize(sph, B2, known=known, budget=1)
    assert result.population.tolist() == [[1, 1], [2, 2]]


def test_named_variables_are_given_as_dicts():
    bounds = {"rate": diffolve.Real(1e-3, 10, log=True), "kind": diffolve.Choice(["a", "b"])}
    known = [{"kind": "b", "rate": 0.3}, {"rate": 2.0, "kind": "a"}], [0.3, 2.0]
    result = diffolve.minimize(lambda p: p["rate"], bounds, known=known, budget=1)
    assert result.params == {"rate": pytest.approx(0.3), "kind": "b"}
    assert result.population[1] == pytest.approx([2, 0])


def test_a_run_with_known_points_resumes_but_not_with_others(tmp_path):
    call = {"known": (POINTS, sph(POINTS)), "budget": 100, "seed": 1}
    Optimizer(B2, checkpoint=tmp_path / "run", **call)
    finish(resumed := Optimizer.load(tmp_path / "run"))
    assert resumed.result().to_dict() == diffolve.minimize(sph, B2, **call).to_dict()
    with pytest.raises(ConfigError, match="other known points"):
        Optimizer(B2, checkpoint=tmp_path / "run", known=(POINTS[1:], sph(POINTS[1:])))


@pytest.mark.parametrize(
    "known, message",
    [
        (3, "known must be"),
        ((POINTS, [1.0]), "each of its 200 points"),
        ((POINTS[:, :1], sph(POINTS)), "points of 2 numbers"),
        (([[9, 9]], [1.0]), "within the bounds"),
        (([[1, 1]], ["1"]), "real numbers"),
    ],
)
def test_malformed_points_are_refused(known, message):
    with pytest.raises(ConfigError, match=message):
        diffolve.minimize(never_called, B2, known=known)
