import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffolve
from diffolve_classic.neighbourhood import Islands, Nearest, Ring
from support.scenes import points, scene


def members(size, seed=0):
    rng = np.random.default_rng(seed)
    return points(rng.random((size, 2)), rng.random(size), rng.integers(2, size=size))


@given(st.integers(2, 5), st.integers(1, 3), st.integers(0, 9), st.integers(0, 9))
def test_the_best_of_each_island_replace_the_worst_of_the_next(count, migrants, spare, seed):
    part = Islands(count=count, every=5, migrants=migrants)
    population = members(size := part.min_population + spare, seed)
    labels = part.choose_neighbours(scene(population))
    islands = [[row for row in range(size) if labels[row] == i] for i in range(count)]
    assert [row for island in islands for row in island] == [*range(size)]
    assert np.ptp([*map(len, islands)]) <= 1

    expected = [*range(size)]
    for island in islands:
        island.sort(key=lambda row: (population.violation[row], population.f[row]))
    for number, island in enumerate(islands):
        for k in range(migrants):
            expected[islands[(number + 1) % count][-1 - k]] = island[k]
    assert part.choose_migrants(scene(population, generation=10)).tolist() == expected
    assert part.choose_migrants(scene(population, generation=11)) is None


@pytest.mark.parametrize("update", ["deferred", "immediate"])
@pytest.mark.parametrize(
    "mutation",
    ["rand", "best", "current-to-best", "nrand", {"name": "pool", "parts": ["rand"] * 2}],
)
def test_islands_learn_of_each_other_only_by_migration(mutation, update):
    # Mutants stay in the affine hull of their donors, and each island starts on a line of its own.
    x0 = np.column_stack([np.linspace(-4, 4, 20), np.repeat([1.0, 2.0], 10)])

    def heights(every):
        islands = {"name": "islands", "count": 2, "every": every}
        config = {"population": 20, "neighbourhood": islands, "mutation": mutation, "extras": []}
        config["update"] = update
        found = diffolve.minimize(
            lambda x: x @ x, [(-5, 5)] * 2, config=config, x0=x0, budget=200, seed=1
        )
        return found.population[:, 1].tolist()

    assert heights(every=100) == x0[:, 1].tolist()
    assert min(heights(every=2)[10:]) < 2


@pytest.mark.parametrize(("size", "radius", "used"), [(9, 3, 3), (100, None, 5), (12, None, 2)])
def test_ring(size, radius, used):
    table = Ring(radius=radius).choose_neighbours(scene(members(size)), np.arange(size))
    for row, listed in enumerate(table.tolist()):
        near = [i for i in range(size) if 0 < min((i - row) % size, (row - i) % size) <= used]
        assert sorted(listed) == near


def test_nearest():
    population, bounds = members(30), [(0, 1), (0, 10)]
    table = Nearest(size=4).choose_neighbours(scene(population, bounds), np.array([7, 0, 7]))
    for row, listed in zip([7, 0, 7], table.tolist(), strict=True):
        gaps = [np.hypot(*(each - population.x[row]) / [1, 10]) for each in population.x]
        assert listed == sorted(range(30), key=gaps.__getitem__)[1:5]


@pytest.mark.parametrize("part", [Ring(radius=4), Nearest(size=8)])
def test_a_neighbourhood_as_large_as_the_population_is_everyone(part):
    assert part.choose_neighbours(scene(members(9)), np.arange(9)) is None


def himmelblau(x):
    return (x[:, 0] ** 2 + x[:, 1] - 11) ** 2 + (x[:, 0] + x[:, 1] ** 2 - 7) ** 2


@pytest.mark.parametrize(("preset", "basins"), [("nrand", 4), ("ncde", 4), ("degl", 1)])
def test_the_niching_presets_keep_every_optimum_and_degl_converges(preset, basins):
    found = diffolve.minimize(
        himmelblau, [(-6, 6)] * 2, config=preset, budget=20_000, seed=1, vectorized=True
    )
    solved = found.population[found.population_values < 1e-2]
    assert len(np.unique(np.sign(solved), axis=0)) >= basins
    assert found.fun < (1e-12 if preset == "degl" else 1e-3)
