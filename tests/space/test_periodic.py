"""Periodic variables: where their ends meet makes no difference to any search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffolve
from diffolve import Choice, ConfigError, Optimizer, Real, minimize
from diffolve.space.space import Space
from diffolve.storage.describe import describe
from diffolve_classic.selection import nearest_rows
from support.runs import assert_same_run

TURN = 2 * np.pi
ANGLE = Real(0, TURN, periodic=True)
ANGLES = Real(0, TURN, periodic=True, shape=3)
SEAM = np.array([0, 1e-3, TURN - 1e-3])
BOX = Space([Real(-180, 180, periodic=True), (-180, 180)]).box


def bowl(x, centre=SEAM):
    assert x.min() >= 0 and x.max() <= TURN
    return 4 * (np.sin((x - centre) / 2) ** 2).sum(axis=-1)


def cost(centre, algorithm, seed):
    """The evaluations that it takes to reach the bottom of the bowl."""
    config = {**algorithm, "stopping": [{"name": "target", "value": 1e-8}]}
    result = minimize(
        bowl, ANGLES, args=(centre,), vectorized=True, config=config, budget=15_000, seed=seed
    )
    assert result.stop_reason == "target"
    return result.nfev


@given(st.floats(-1e4, 1e4), st.floats(-180, 180))
def test_the_box_moves_a_periodic_coordinate_only_by_whole_periods(value, near):
    x = np.array([value, value])
    inside, unrolled = BOX.clip(x), BOX.unrolled(x, np.full(2, near))
    assert BOX.contains(inside) and abs(unrolled[0] - near) <= 180 + 1e-9
    assert (inside[1], unrolled[1]) == (np.clip(value, -180, 180), value)
    for moved in (inside[0], unrolled[0], BOX.shortest(x)[0]):
        assert (moved - value) / 360 == pytest.approx(round((moved - value) / 360))
    assert inside[0] == value or abs(value) > 180


def test_spread_and_nearness_are_measured_across_the_seam():
    assert BOX.periodic.tolist() == [True, False]
    assert BOX.spread(np.array([[179.0, 0], [-179, 0], [180, 0]])) == pytest.approx(2 / 360)
    points, members = np.array([[179.0, 0], [0, 179]]), np.array([[150.0, 0], [-179, 0], [0, -179]])
    assert nearest_rows(BOX, points, members).tolist() == [1, 0]


PRESETS = "jde jade shade lshade jso lsrtde sade code epsde lshade-cnepsin rdex rde26"
SWEEP = [
    *({"preset": name} for name in PRESETS.split()),
    {"mutation": {"name": "trigonometric", "chance": 0.5}},
    {"crossover": "eigen"},
    {"crossover": "arithmetic"},
]


@pytest.mark.parametrize(
    "algorithm",
    [{}, {"preset": "auto"}, *(pytest.param(each, marks=pytest.mark.slow) for each in SWEEP)],
    ids=str,
)
def test_an_optimum_at_the_seam_costs_what_one_in_the_middle_does(algorithm):
    seam, middle = (
        np.median([cost(centre, algorithm, seed) for seed in range(5)])
        for centre in (SEAM, SEAM + np.pi)
    )
    assert seam < 1.3 * middle


def test_the_mutation_of_j2020_takes_short_steps_among_members_round_the_seam():
    x0 = np.random.default_rng(0).uniform(-0.01, 0.01, (24, 3)) % TURN
    config = {"mutation": "two-populations", "population": 24}
    optimizer = Optimizer(ANGLES, x0=x0, config=config, seed=1)
    optimizer.tell(bowl(optimizer.ask()))
    assert bowl(optimizer.ask()).max() < 0.01


@pytest.mark.parametrize("constraints", [[], [lambda x: np.cos(x[0]) - 2]])
def test_a_descent_crosses_the_seam(constraints):
    centre = np.array([TURN - 0.3, 0.3, TURN - 0.1])
    start = [0, TURN, 0.1]
    result = minimize(
        bowl,
        ANGLES,
        args=(centre,),
        x0=start,
        constraints=constraints,
        config="auto",
        budget=150,
        seed=1,
    )
    assert result.fun < 1e-8


def test_members_that_all_start_on_the_seam_leave_it_either_way():
    centre, config = np.array([TURN - 0.3, 0.3, 0]), {"population": 12}
    result = minimize(
        bowl, ANGLES, args=(centre,), x0=np.zeros((12, 3)), config=config, budget=2000, seed=1
    )
    assert result.fun < 1e-4


@pytest.mark.parametrize(("preset", "rule"), [("DE/rand/1/bin", "spread"), ("auto", "confirmed")])
def test_a_stopping_rule_sees_points_agree_across_the_seam(preset, rule):
    config = {"preset": preset, "stopping": [rule]}
    result = minimize(bowl, ANGLES, args=(0,), config=config, budget=20_000, seed=1)
    assert result.stop_reason == rule and result.fun < 1e-12


def test_a_race_averages_points_across_the_seam():
    rng, calls = np.random.default_rng(0), []

    def noisy(x):
        calls.append(bowl(x, 0))
        return calls[-1] + rng.normal(0, 0.1)

    minimize(noisy, ANGLES, noisy=True, config="DE/rand/1/bin", budget=3000, seed=1)
    assert max(calls[-250:]) < 0.5


def test_a_front_reaches_over_the_seam():
    def both(x):
        return bowl(x, 0.5), bowl(x, -0.5)

    front = diffolve.pareto(both, ANGLES, objectives=2, size=20, budget=3000, seed=1)
    offsets = (front.x + np.pi) % TURN - np.pi
    assert offsets.min() < -0.4 and offsets.max() > 0.4 and abs(offsets).max() < 0.7


@pytest.mark.parametrize("phase", [0, 1e-9, -1e-5, 0.01, -0.01, np.pi])
def test_a_fit_has_the_same_errors_wherever_the_phase_lies(phase):
    t = np.linspace(0, 10, 40)
    slopes = np.column_stack([np.sin(t), 2 * np.cos(t)])
    noise = np.random.default_rng(0).normal(0, 0.1, 40)
    noise -= slopes @ np.linalg.lstsq(slopes, noise)[0]  # so that the best fit is the truth
    y = 2 * np.sin(t) + noise
    result = diffolve.fit(lambda x: x[0] * np.sin(t + x[1] - phase) - y, [(0, 5), ANGLE], seed=1)
    errors = np.sqrt(np.linalg.inv(slopes.T @ slopes).diagonal() * (noise @ noise) / 38)
    assert result.fun == pytest.approx(noise @ noise) and result.converged
    assert result.stderr == pytest.approx(errors, rel=1e-3) and result.remarks == ("", "")


@pytest.mark.parametrize("end", [0, TURN])
def test_either_end_is_a_valid_point_and_no_bound(end):
    for bounds, x0 in (([ANGLE], [end]), ({"a": ANGLE}, {"a": end})):
        result = minimize(lambda p: 1.0, bounds, x0=x0, budget=1)
        assert result.x[0] == end
        assert "0 to 6.283185307, periodic" in str(result) and " bound\n" not in f"{result}\n"
    assert minimize(bowl, ANGLES, known=([[end] * 3], [bowl(np.full(3, end))]), budget=1).fun < 1e-5


def test_it_may_be_conditional_or_fixed_in_part():
    def loss(p):
        return bowl(p["a"], [0, 1]) if p["on"] else 1

    angles = Real([0, 1], [TURN, 1], periodic=True, when={"on": True})
    result = minimize(loss, {"on": Choice([False, True]), "a": angles}, budget=1500, seed=1)
    assert result.fun < 1e-8 and result.params["a"][1] == 1


def test_a_checkpoint_keeps_it_and_refuses_a_change(tmp_path):
    options = {"budget": 300, "seed": 1}
    optimizer = Optimizer([ANGLES], **options)
    optimizer.tell(bowl(optimizer.ask()))
    optimizer.save(path := tmp_path / "run")
    with pytest.raises(ConfigError, match=r"another problem.*periodic"):
        Optimizer([Real(0, TURN, shape=3)], checkpoint=path, **options)
    loaded = Optimizer.load(path)
    while not loaded.done:
        loaded.tell(bowl(loaded.ask()))
    assert_same_run(loaded.result(), minimize(bowl, [ANGLES], **options))


def test_stored_forms_name_it_only_where_it_is_set():
    digests = [describe(Real(0, 1, periodic=flag)) for flag in (False, True)]
    assert digests[0] != digests[1] and "periodic" not in str(digests[0])
    assert Real(0, 1).checked().declaration() == {"type": "real", "low": 0, "high": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periodic": True, "log": True}, "periodic or log"),
        ({"periodic": True, "step": 1}, "periodic or step"),
        ({"periodic": "yes"}, "periodic"),
    ],
)
def test_what_cannot_be_periodic_is_refused(options, message):
    with pytest.raises(ConfigError, match=f"variable 'a'.*{message}"):
        Space({"a": Real(1, 9, **options)})
