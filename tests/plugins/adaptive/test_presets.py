import pytest

import diffolve
from support.runs import rastrigin

PRESETS = ["jde", "jade", "shade", "lshade", "jso", "lsrtde"]
PRESETS += ["sade", "code", "epsde", "lshade-cnepsin", "j2020", "rdex"]


@pytest.mark.parametrize("preset", [*PRESETS, "rde26"])
def test_it_solves_rastrigin(preset):
    config = {"preset": preset, "stopping": {"target": {"value": 1e-8}}}
    bounds = [(-4, 6)] * 3
    result = diffolve.minimize(rastrigin, bounds, config=config, vectorized=True, seed=1)
    assert result.stop_reason == "target"


@pytest.mark.parametrize("preset", PRESETS)
def test_the_scale_of_the_values_does_not_matter(preset):
    first, second = (
        diffolve.minimize(f, [(-4, 6)] * 3, config=preset, vectorized=True, seed=1, budget=700)
        for f in (rastrigin, lambda x: 2.0**900 * rastrigin(x))
    )
    assert (first.population == second.population).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_it_follows_constraints(preset):
    result = diffolve.minimize(
        lambda x: x.sum(axis=1),
        [(-2, 2)] * 2,
        constraints=[lambda x: (x * x).sum(axis=1) - 2],
        config={"preset": preset, "stopping": {"target": {"value": -1.99}}},
        vectorized=True,
        seed=1,
        budget=5000,
    )
    assert result.feasible
    assert result.fun == pytest.approx(-2, abs=1e-2)


def test_what_it_has_learnt_is_traced():
    outcomes = []

    def after_generation(outcome):
        outcomes.append(outcome)

    config = {"preset": "jade", "extras": [after_generation]}
    result = diffolve.minimize(rastrigin, [(-4, 6)] * 3, config=config, budget=200, seed=1)
    won = outcomes[0].gain > 0
    F, CR = (outcomes[0].params[name][won] for name in ("F", "CR"))
    traced = [result.traces[name][0, 1] for name in ("memory F", "memory CR", "archive size")]
    assert traced == pytest.approx(
        [0.45 + 0.1 * (F**2).sum() / F.sum(), 0.45 + 0.1 * CR.mean(), won.sum()]
    )
