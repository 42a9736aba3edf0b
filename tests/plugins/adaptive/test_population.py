import math

import pytest

import diffolve
from diffolve_adaptive.population import Growing
from support.runs import finish
from support.scenes import scene


def batch_sizes(config, dim, budget):
    optimizer = diffolve.Optimizer([(-1, 1)] * dim, config=config, budget=budget, seed=1)
    return [len(batch) for batch in finish(optimizer)]


@pytest.mark.parametrize(
    ("config", "dim", "first", "last"),
    [
        ({"preset": "lshade"}, 3, 54, 4),
        ({"preset": "lshade", "population": {"size": 30, "final": 10}}, 3, 30, 10),
        ({"preset": "lshade", "population": {"final": 25}}, 1, 25, 25),
        ({"preset": "lshade", "mutation": {"pairs": 4}}, 2, 36, 9),
        ({"preset": "lshade", "mutation": {"pairs": 10}}, 1, 21, 21),
        ({"preset": "jso"}, 10, 182, 4),
        ({"preset": "jso"}, 1, 25, 4),
    ],
)
def test_linear(config, dim, first, last):
    expected, spent = [], 0
    while spent < 1999:
        size = math.floor(first + (last - first) * spent / 1999 + 0.5)
        expected.append(min(size, 1999 - spent))
        spent += size
    assert batch_sizes(config, dim, 1999) == expected


def test_linear_begins_again_at_a_restart():
    def should_restart(run):
        return not run.restarts and run.nfev > 500

    sizes = batch_sizes({"preset": "lshade", "extras": [should_restart]}, 2, 1000)
    assert sizes.count(36) == 2
    assert sizes[-2] in (4, 5)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"final": 4}, "final is 4, but these components need at least 7"),
        ({"size": 6}, "size is 6, but these components need at least 7"),
        ({"size": 10, "final": 20}, "final must be at most size"),
    ],
)
def test_an_impossible_size_is_refused_at_once(options, reason):
    config = {"preset": "lshade", "population": options, "mutation": {"pairs": 3}}
    with pytest.raises(diffolve.ConfigError, match=reason):
        diffolve.Optimizer([(0, 1)], config=config)


def test_growing():
    def should_restart():
        return True

    config = {"population": {"name": "growing", "size": 10, "factor": 1.5}}
    assert batch_sizes(config | {"extras": [should_restart]}, 2, 133) == [10, 15, 23, 34, 51]


def test_growth_ends():
    part = Growing()
    for restarts in range(2000):
        part.on_start(scene(restarts=restarts))
    assert part.population_size() * 4 == 10_000_000


@pytest.mark.parametrize(("per_variable", "size"), [(8, 24), (2.5, 8), (1, 6)])
def test_a_fixed_population_for_each_variable(per_variable, size):
    config = {"population.per_variable": per_variable, "mutation.pairs": 2}
    assert len(diffolve.Optimizer([(0, 1)] * 3, config=config).ask()) == size


def test_a_size_beside_a_fixed_number_for_each_variable_is_refused():
    with pytest.raises(diffolve.ConfigError, match="write population = 100"):
        diffolve.Config({"preset": "j2020", "population.size": 100})


@pytest.mark.parametrize(
    "config",
    [
        {"preset": "j2020", "population": {"size": 40}},
        {"preset": "j2020", "population.size": 40},
        {"population": {"size": 40, "per_variable": 8}},
        {"population.size": 40, "population.per_variable": 8},
    ],
)
def test_the_usual_size_is_not_taken_for_none(config):
    with pytest.raises(diffolve.ConfigError, match="size and per_variable are both set"):
        diffolve.Config(config)


@pytest.mark.parametrize(
    ("changes", "members"),
    [({}, 80), ({"population": 40}, 40), ({"population": {"size": 40, "per_variable": None}}, 40)],
)
def test_a_resolved_config_with_a_number_for_each_variable_loads_again(changes, members):
    config = diffolve.Config(diffolve.Config("j2020").to_dict()).replace(changes)
    assert len(diffolve.Optimizer([(0, 1)] * 10, config=config).ask()) == members
