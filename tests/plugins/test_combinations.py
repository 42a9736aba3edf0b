"""Any installed part works with any preset and any other part, on awkward problems."""

import re
import typing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffolve
from diffolve.config.values import option_fields
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from support.catalogue import for_any_run

PRESETS = ["DE/rand/1/bin", *(entry.name for entry in for_any_run("presets"))]
RANGES = [(-5, 5), (0.1, 0.1), (-1e300, 1e300), (0, 1e-300), (1e9, 1e9 + 1e-6), (1, 3)]
OBJECTIVES = {
    "bowl": lambda u: ((u - 0.9) ** 2).sum(axis=1),
    "flat": lambda u: np.zeros(len(u)),
    "half failed": lambda u: np.where(u[:, 0] < 0.5, np.nan, u.sum(axis=1)),
    "all failed": lambda u: np.full(len(u), np.nan),
    "huge": lambda u: 1.7e308 * (2 * u[:, 0] - 1),
}
CONSTRAINTS = {
    "none": None,
    "half": lambda u: u[:, -1] - 0.5,
    "never met": lambda u: 1 + u[:, 0],
    "undefined": lambda u: np.where(u[:, -1] > 0.7, np.nan, u[:, 0] - 0.6),
}


@diffolve.component
class Churn:
    """Restarts often, and makes the population swing between its usual and its least size."""

    @diffolve.hookimpl(wrapper=True)
    def population_size(self, run):
        size = yield
        return size if run.generation % 4 == 2 else run.min_population

    @diffolve.hookimpl
    def should_restart(self, run):
        return run.generation > 5 * (run.restarts + 1)


def evaluated_points(config, bounds, objective, constraint, budget, seed):
    lower, upper = np.array(bounds, float).T
    batches = []

    def shares(x):
        return (x - lower) / np.where(upper > lower, upper - lower, 1)

    def recorded(x):
        batches.append(x.copy())
        return OBJECTIVES[objective](shares(x))

    g = CONSTRAINTS[constraint]
    result = diffolve.minimize(
        recorded,
        bounds,
        constraints=[lambda x: g(shares(x))] if g else [],
        config=config,
        budget=budget,
        seed=seed,
        vectorized=True,
        verify=False,  # Or a streak of NaN has the best point tried again, outside the budget.
    )
    x = np.concatenate(batches)
    assert ((lower <= x) & (x <= upper)).all()
    assert len(x) == result.nfev <= budget
    return x, result


def check(config, bounds, objective, constraint, budget, seed):
    try:
        x, result = evaluated_points(config, bounds, objective, constraint, budget, seed)
    except diffolve.ConfigError as error:
        # A neighbourhood refuses the mutations and the populations that do not suit it.
        assert diffolve.Config(config).algorithm["neighbourhood"]["name"] != "everyone"
        assert re.search("would ignore|draws . donors|need at least", str(error))
        return
    if result.stop_reason == "budget" or "stopping" not in config:
        assert len(x) == budget
    again, _ = evaluated_points(result.config, bounds, objective, constraint, budget, seed)
    assert np.array_equal(x, again)


def parts(slot):
    """A registered part, with any values for its choices and flags and for `pairs`."""
    tables = []
    for entry in for_any_run(slot):
        cls, options = entry.load(), {}
        for name, (_, kind) in option_fields(cls).items() if isinstance(cls, type) else ():
            if kind is bool or typing.get_origin(kind) is typing.Literal:
                options[name] = st.from_type(kind)
            elif name == "pairs":
                options[name] = st.integers(1, 3)
        tables.append(st.fixed_dictionaries({"name": st.just(entry.name)}, optional=options))
    if slot == "extras":
        tables.append(st.just({"name": Churn}))
    if slot in LIST_SLOTS:
        return st.lists(st.one_of(tables), max_size=3, unique_by=lambda table: table["name"])
    return st.one_of(tables)


@settings(max_examples=20)
@given(
    config=st.fixed_dictionaries(
        {"preset": st.sampled_from(PRESETS)}, optional={slot: parts(slot) for slot in SLOTS}
    ),
    bounds=st.lists(st.sampled_from(RANGES), min_size=1, max_size=4),
    objective=st.sampled_from(list(OBJECTIVES)),
    constraint=st.sampled_from(list(CONSTRAINTS)),
    budget=st.sampled_from([401, 257, 600, 37, 1]),
    seed=st.integers(0, 2**32),
)
def test_random_combinations(config, bounds, objective, constraint, budget, seed):
    check(config, bounds, objective, constraint, budget, seed)


@pytest.mark.parametrize("preset", ["DE/rand/1/bin", "jso", "lsrtde", "auto"])
@pytest.mark.parametrize("slot", SLOTS)
@pytest.mark.slow
def test_every_part_with_each_kind_of_preset(slot, preset):
    for entry in for_any_run(slot):
        config = {"preset": preset, "extras": [Churn], slot: entry.name}
        check(config, RANGES[:3], "half failed", "half", 300, 1)
