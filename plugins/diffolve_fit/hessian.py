"""The curvature of minus a log-likelihood at its best point, by central differences.

A stencil has a centre, a step to both sides of each variable, and a step to both sides of each
pair of variables at once. Near a bound, its centre moves inwards until it fits into the box.
"""

import attrs
import numpy as np

from diffolve import Box, Floats, Mask, Rows, Run
from diffolve_fit.measured import Axes, Measured, lengths, offsets_within


@attrs.frozen(eq=False, kw_only=True)
class Curvature(Measured):
    """The derivatives of minus a log-likelihood."""

    gradient: Floats
    hessian: Floats
    """(k, k) that of the Lagrangian, which includes how the equalities bend."""
    doubt: Floats
    """(k, k) how far each entry of `hessian` may be wrong."""

    def axes(self, moving: Mask) -> Axes:
        basis = self.tangents(moving, 1 / abs(self.offsets[0]))
        curvatures, vectors = np.linalg.eigh(basis.T @ self.hessian @ basis)
        directions = basis @ vectors
        doubt = np.sqrt((directions**2 * (self.doubt**2 @ directions**2)).sum(axis=0))
        least = 3 * doubt + 1e-12 * abs(curvatures).max(initial=1e-3)
        flat = curvatures <= least
        spreads = directions / np.sqrt(np.maximum(abs(curvatures), least))
        doubts = np.where(flat, np.inf, doubt / curvatures / 2)
        # On a curved ridge, the slightest distance from its floor bends the loss one way or other.
        saddle = (curvatures < -least - 1e-3 * abs(curvatures).max(initial=0)).any()
        return Axes(spreads, self.gradient @ spreads, doubts, flat, bool(saddle))

    def is_lowest(self, run: Run, distance: float, variance: float) -> bool:
        assert self.f is not None
        return distance <= 1 and self.f - run.best.f <= 0.5


def stencil_size(k: int) -> int:
    return 1 + k * (k + 1)


def stencil(box: Box, x: Floats, free: Rows, steps: Floats) -> Floats:
    """The stencil's points: its centre, those ahead of that, and those behind."""
    margin = steps + 0.5 * box.integers[free]
    centre, moves = x.copy(), np.zeros((len(free), len(x)))
    centre[free] = x[free].clip(box.lower[free] + margin, box.upper[free] - margin)
    moves[np.arange(len(free)), free] = steps
    first, second = np.triu_indices(len(free), 1)
    moves = np.concatenate([moves, moves[first] + moves[second]])
    points: Floats = np.concatenate([centre[None], centre + moves, centre - moves])
    return points.clip(box.lower, box.upper)


def curvature_of(
    box: Box, x: Floats, free: Rows, steps: Floats, at_x: Floats, table: Floats, inequalities: int
) -> Curvature:
    """The curvature from the rows of two stencils, with `steps` and with their halves.

    A row has the function's value, so many inequalities, and then the equalities.
    """
    (coarse_slopes, coarse), (slopes, fine) = (
        _derivatives(x[free] - stencil(box, x, free, h)[0, free], h, rows)
        for h, rows in zip((steps, steps / 2), np.split(table, 2), strict=True)
    )
    slopes += (slopes - coarse_slopes) / 3  # Richardson's extrapolation
    constraints = np.column_stack([slopes.T, at_x])[1:]
    normals = slopes[:, 1 + inequalities :] * steps[:, None]
    sizes = lengths(normals)
    multipliers = np.linalg.lstsq(normals / sizes, -slopes[:, 0] * steps, rcond=1e-6)[0] / sizes
    weights = np.concatenate([[1.0], np.zeros(inequalities), multipliers])
    hessian, change = fine @ weights, (fine - coarse) @ weights
    rounding = 8 * np.spacing(abs(at_x[0])) / np.outer(steps, steps)
    return Curvature(
        x=x,
        free=free,
        offsets=offsets_within(box, x, free, steps),
        f=float(at_x[0]),
        rough=np.flatnonzero((abs(change) > abs(hessian) / 4 + 10 * rounding).diagonal()),
        inequalities=constraints[:inequalities],
        equalities=constraints[inequalities:],
        gradient=slopes[:, 0],
        hessian=hessian + change / 3,
        doubt=abs(change) + rounding,
    )


def _derivatives(shift: Floats, steps: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """The (k, n) slopes at `shift` from a stencil's centre, and (k, k, n) second derivatives."""
    k = len(steps)
    ahead, behind = np.split(rows[1:] - rows[0], 2)
    rises, second = ahead + behind, np.empty((k, k, rows.shape[1]))
    i, j = np.triu_indices(k, 1)
    second[np.arange(k), np.arange(k)] = rises[:k]
    second[i, j] = second[j, i] = (rises[k:] - rises[i] - rises[j]) / 2
    second /= np.outer(steps, steps)[..., None]
    slopes = (ahead - behind)[:k] / (2 * steps[:, None])
    return slopes + np.einsum("i,ijn->jn", shift, second), second
