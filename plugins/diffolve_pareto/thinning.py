"""Ways to keep `size` of some points, none of which dominates another. Each gives their rows."""

import heapq

import numpy as np

from diffolve import Floats, Rows
from diffolve_pareto.scaling import capped, differences, scaled

_ZERO = np.zeros(())
_REFERENCE = 1.1
_STEEPEST_FOR_MEMBERS, _STEEPEST, _STEEPEST_AT_AN_END = 30, 1e3, 1e6
"""The most that a point may lose in other objectives, for each unit that it gains in one."""
_MOST_FOR_VOLUMES = 3
_MOST_PAIRS = 1 << 18  # to compare one by one. Loading SciPy's tree takes longer than a short run


def by_lead(objectives: Floats, size: int) -> Rows:
    """Drop the point with the least lead over another, repeatedly. Of equals, the first goes.

    A lead is the distance between two points, counting only the objectives in which the one is
    ahead (Li, Yang and Liu 2014). So of two neighbours, the one further from the true front goes.
    The ends go last, or a front would wear away where it is steep.
    """
    z = scaled(objectives, capped(objectives))
    leads, rivals = list[float](), list[int]()
    for block in differences(behind := -z, behind):
        squares = _squared_lead(block)
        squares.ravel()[len(leads) :: len(z) + 1] = np.inf  # each point's own
        leads += squares.min(axis=1).tolist()
        rivals += squares.argmin(axis=1).tolist()
    for end in _ends(z, _STEEPEST_FOR_MEMBERS).tolist():
        leads[end], rivals[end] = np.inf, end
    heap = sorted(zip(leads, range(len(z)), rivals, strict=True))
    columns, kept = z.T.copy(), [True] * len(z)
    while len(heap) > size:
        _, row, rival = heap[0]
        if kept[rival]:
            heapq.heappop(heap)
            kept[row], columns[0, row] = False, np.inf
        else:  # a lead only grows, so it need not be mended until it is the least
            squares = _squared_lead(columns - columns[:, row, None])
            squares[row] = np.inf
            rival = int(squares.argmin())
            heapq.heapreplace(heap, (squares.item(rival), row, rival))
    return np.array(kept).nonzero()[0]


def _squared_lead(ahead: Floats) -> Floats:
    """The squared leads, given how far `ahead` a point is in each objective. Overwrites that."""
    np.maximum(ahead, _ZERO, out=ahead)
    ahead *= ahead
    return np.add.reduce(ahead)  # type: ignore[no-any-return]


def by_crowding(objectives: Floats, size: int) -> Rows:
    """Drop the point with the least crowding distance, repeatedly (Kukkonen and Lampinen 2005).

    That is the sum, over the objectives, of the gap between its two neighbours as a share of the
    whole range. It is infinite at an end.
    """
    z, n = scaled(objectives, objectives), len(objectives)
    chains = []
    for column in z.T:
        order = column.argsort(kind="stable")
        before, after = np.empty((2, n + 2), np.intp)
        before[order], after[order] = np.append(n, order[:-1]), np.append(order[1:], n + 1)
        chains.append(([*column.tolist(), -np.inf, np.inf], before.tolist(), after.tolist()))

    def crowding(row: int) -> float:
        return float(sum(values[up[row]] - values[down[row]] for values, down, up in chains))

    heap = sorted((crowding(row), row) for row in range(n))
    while len(heap) > size:
        distance, row = heapq.heappop(heap)
        if (now := crowding(row)) > distance:
            heapq.heappush(heap, (now, row))
            continue
        for _, down, up in chains:
            up[down[row]], down[up[row]] = up[row], down[row]
    return np.array([row for _, row in heap], np.intp)


def for_a_front(objectives: Floats, size: int, on_a_grid: bool) -> Rows:
    """Keep the best in each objective, and others that cover the front, even of very many."""
    z = _scaled_without_outliers(objectives)
    ends = _ends(z, _STEEPEST_AT_AN_END)[:size]
    if z.shape[1] > _MOST_FOR_VOLUMES:
        return _by_adding(z, size, ends)
    return _by_volume(z, size, ends, on_a_grid)


def _ends(z: Floats, steepest: float) -> Rows:
    """The rows of the best points in each objective, among those that pay a fair price for it."""
    return np.array(sorted({*_tilted(z, steepest).argmin(axis=0).tolist()}))


def _tilted(z: Floats, steepest: float) -> Floats:
    return z + z.sum(axis=1, keepdims=True) / steepest  # type: ignore[no-any-return]


def _scaled_without_outliers(objectives: Floats) -> Floats:
    """The objectives, scaled by the range of the points that do not pay dearly for a tiny lead."""
    import moocore

    usual = objectives
    for _ in range(3):
        fair = usual[moocore.is_nondominated(_tilted(scaled(usual, capped(usual)), _STEEPEST))]
        if not objectives.shape[1] < len(fair) < len(usual):
            break
        usual = fair
    return scaled(objectives, capped(usual))


def _by_volume(z: Floats, size: int, ends: Rows, on_a_grid: bool) -> Rows:
    """Drop the points that add least to the hypervolume, many at once while many are left.

    Points of a cluster all add little, so one goes only if a neighbour adds more. On a grid, each
    point of a long stretch may add a little more than the last, so there its neighbours must stay.
    """
    import moocore

    rows = np.append(ends, np.setdiff1d(np.arange(len(z)), ends))
    while (excess := len(rows) - size) > 0:
        left = z[rows]
        volumes = moocore.hv_contributions(left, ref=_REFERENCE)
        volumes[: len(ends)] = np.inf
        order = volumes.argsort(kind="stable")
        least = order[: max(excess * excess // (len(rows) + size), excess // 8, 1)]
        if len(least) > 1:
            near = _three_nearest(left[least], left)
            if on_a_grid:
                least = _no_two_neighbours(least, near)
            else:
                least = least[order.argsort()[near].max(axis=1) > np.arange(len(least))]
        rows = np.delete(rows, least)
    return rows


def _no_two_neighbours(rows: Rows, near: Rows) -> Rows:
    """The rows in turn, without any that has an earlier chosen one `near` it."""
    chosen = set[int]()
    for row, neighbours in zip(rows.tolist(), near.tolist(), strict=True):
        if chosen.isdisjoint(neighbours):
            chosen.add(row)
    return np.array([*chosen], np.intp)


def _three_nearest(some: Floats, z: Floats) -> Rows:
    if len(some) * len(z) > _MOST_PAIRS:
        from scipy.spatial import KDTree

        return np.asarray(KDTree(z).query(some, 3)[1])
    squares = (np.einsum("kij,kij->ij", each, each) for each in differences(some, z))
    return np.concatenate([each.argpartition(2)[:, :3] for each in squares])


def _by_adding(z: Floats, size: int, ends: Rows) -> Rows:
    """Add the point with the greatest lead over all that were chosen, repeatedly."""
    columns, leads, chosen = z.T.copy(), np.full(len(z), np.inf), ends.tolist()
    for number in range(size):
        if number == len(chosen):
            chosen.append(int(leads.argmax()))
        row = chosen[number]
        np.minimum(leads, _squared_lead(columns[:, row, None] - columns), out=leads)
        leads[row] = -1
    return np.array(chosen, np.intp)
