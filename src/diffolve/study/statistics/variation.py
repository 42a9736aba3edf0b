"""How much of the variation each factor explains, and whether factors interact."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.layout import Layout
from diffolve.study.statistics import rank_test
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.sample import StudySample

HIGHER_ORDER = "higher interactions"
NOISE = "seeds"


def shares(layout: Layout, sample: StudySample) -> list[Row]:
    """Each term's share of the variance of ranks: the mean over problems, then on each of them."""
    if layout.design == "path":
        return []
    split = _split_grid if layout.design == "grid" else _split_star
    by_problem: dict[str | None, dict[str, float]] = {}
    for name, order in _cells(layout, sample):
        if order.shape[-1] > 1 and np.ptp(order):
            ranks = rank_test.ranks(order.ravel()).reshape(order.shape)
            noise = float(ranks.var(axis=-1, ddof=1).mean())
            # Means of few runs vary by chance; that part of a term's spread is taken off.
            parts = {
                term: max(spread - chance * noise / order.shape[-1], 0.0)
                for term, spread, chance in split(layout, ranks.mean(axis=-1))
            }
            parts[NOISE] = noise
            by_problem[name] = {term: part / sum(parts.values()) for term, part in parts.items()}
    tables = list(by_problem.values())
    if not tables or len(tables[0]) == 1:
        return []
    overall = {term: float(np.mean([table[term] for table in tables])) for term in tables[0]}
    return [
        {"term": term, "problem": name, "share": share}
        for name, table in {None: overall, **by_problem}.items()
        for term, share in table.items()
    ]


def grid_shape(layout: Layout) -> dict[str, int]:
    """The number of levels of each factor that has several."""
    return {key: len(levels) for key, levels in layout.factors.items() if len(levels) > 1}


def _cells(layout: Layout, sample: StudySample) -> Iterator[tuple[str, Floats]]:
    """Yield each problem's (variants, replicates) order, without baselines or unfinished seeds."""
    count = sum(bool(variant.levels) for variant in layout.variants)
    for p, problem in enumerate(layout.problems):
        order = sample.order[p, :count][:, sample.present[p, :count].all(axis=0)]
        if order.size:
            yield problem.name, order


def _term(means: Floats, axes: tuple[int, ...]) -> Floats:
    """The main effect of one axis, or the pure interaction of several."""
    term: Floats = means.mean(axis=tuple(set(range(means.ndim)) - set(axes)))
    for axis in range(term.ndim):
        term = term - term.mean(axis=axis, keepdims=True)
    return term


def _split_grid(layout: Layout, means: Floats) -> Iterator[tuple[str, float, float]]:
    """Yield each term of a grid, its variance among cell means, and its freedom for each cell."""
    names, sizes = list(grid_shape(layout)), list(grid_shape(layout).values())
    means = means.reshape(sizes)
    spread_left, freedom_left = float(means.var()), means.size - 1
    for count in (1, 2):
        for axes in itertools.combinations(range(len(names)), count):
            spread = float(np.square(_term(means, axes)).mean())
            freedom = math.prod(sizes[axis] - 1 for axis in axes)
            spread_left, freedom_left = spread_left - spread, freedom_left - freedom
            yield " × ".join(names[axis] for axis in axes), spread, freedom / means.size
    if freedom_left:
        yield HIGHER_ORDER, spread_left, freedom_left / means.size


def _split_star(layout: Layout, means: Floats) -> Iterator[tuple[str, float, float]]:
    """Yield each factor, its variance and its freedom for each cell, for one factor at a time."""
    for name, size in grid_shape(layout).items():
        others = [each.pairs[0][0] for each in layout.contrasts if each.factor == name]
        yield name, float(means[[0, *others]].var()), (size - 1) / size


def interactions(layout: Layout, sample: StudySample) -> list[Row]:
    """For each pair of factors in a grid: does one rank its levels differently under the other's?

    Ranking all runs together would turn two strong main effects into an interaction. So runs are
    ranked within each setting of the other factors (de Kroon and van der Laan 1981).
    """
    if layout.design != "grid":
        return []
    names, sizes = list(grid_shape(layout)), list(grid_shape(layout).values())
    grids = [order.reshape(*sizes, -1) for _, order in _cells(layout, sample)]
    rows = []
    for a, b in itertools.combinations(range(len(names)) if grids else (), 2):
        either_way = min(_interaction_p(grids, a, b), _interaction_p(grids, b, a))
        rows.append({"factor": names[a], "other": names[b], "p": min(2 * either_way, 1.0)})
    return rows


def _interaction_p(grids: list[Floats], ranked: int, other: int) -> float:
    from scipy.special import chdtrc  # the upper tail of chi-squared

    statistic, freedom = 0.0, 0
    for grid in grids:
        grid = np.moveaxis(grid, (other, ranked), (0, -2))  # other, the rest, ranked, replicates
        ranks = rank_test.ranks(grid.reshape(*grid.shape[:-2], -1))
        variance = ranks.var(axis=-1, ddof=1).reshape(len(grid), -1).mean(axis=1)
        if variance.any():
            term = _term(ranks.reshape(grid.shape), (0, grid.ndim - 2))
            # The largest variance, since a level whose runs all tie would pull a mean down.
            statistic += np.square(term).mean() * grid.size / variance.max()
            freedom += (term.shape[0] - 1) * (term.shape[1] - 1)
    return float(chdtrc(freedom, statistic)) if freedom else 1.0
