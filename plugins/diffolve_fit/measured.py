"""What probes round a fit's best point have shown, for residuals and for a likelihood alike."""

from typing import NamedTuple

import attrs
import numpy as np

from diffolve import Box, ConfigError, Floats, Mask, Rows, Run

_FEWEST_VALUES = 10  # of a variable in whole steps, to leave room for its probes
_INDEPENDENT = 1e-6  # the least angle between equalities that count as two


class Axes(NamedTuple):
    """The q principal directions of a fit's loss, in the k coordinates that were probed."""

    spreads: Floats
    """(k, q) a standard error along each, for a variance of 1; a lower limit where it is `flat`."""
    pulls: Floats
    """(q,) how many of its `spreads` the point lies beyond the minimum along each."""
    doubts: Floats
    """(q,) by what share each of the `spreads` may be wrong."""
    flat: Mask
    """(q,) where the loss rises by no more than the measurement's own error."""
    saddle: bool = False
    """Whether the loss clearly bends downwards along one of them."""


@attrs.frozen(eq=False, kw_only=True)
class Measured:
    """The shape of the loss and of the constraints at `x`, in the k variables that are `free`."""

    x: Floats
    free: Rows
    offsets: Floats
    """(2, k) the two probes of each variable, from `x`."""
    f: float | None = None
    """The loss at `x`."""
    rough: Rows = attrs.Factory(lambda: np.zeros(0, np.intp))
    """The positions in `free` of variables that have an effect, but no derivative."""
    inequalities: Floats | None = None
    """A row for each inequality: its k slopes, and then its value."""
    equalities: Floats | None = None
    """A row for each equality: its k slopes, and then its value."""
    cramped: bool = False
    """Whether a probe broke a constraint whose slopes are not known."""

    def axes(self, moving: Mask) -> Axes:
        """The principal directions that keep the equalities and change only `moving` variables."""
        raise NotImplementedError

    scale_too_small: bool = False
    """Whether a robust loss takes most data for outliers, so that its errors mean nothing."""

    def ndata(self) -> int | None:
        """The number of data, where that is known."""
        return None

    def variance(self, run: Run, nvarys: int) -> float:
        """The factor of the covariance, if `nvarys` parameters were fitted."""
        return 1.0

    def is_lowest(self, run: Run, distance: float, variance: float) -> bool:
        """Whether a minimum at this `distance`, or a better probe, is within a standard error."""
        raise NotImplementedError

    def tangents(self, moving: Mask, scales: Floats) -> Floats:
        """(k, q) the directions left by the equalities, which are orthonormal times `scales`."""
        basis = np.eye(len(moving))[:, moving]
        if self.equalities is not None and len(self.equalities) and moving.any():
            normals = self.equalities[:, :-1] / scales @ basis
            _, singular, directions = np.linalg.svd(normals / lengths(normals.T)[:, None])
            basis = basis @ directions[np.count_nonzero(singular > _INDEPENDENT) :].T
        return basis / scales[:, None]


def norms(columns: Floats) -> Floats:
    found: Floats = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    return found


def lengths(columns: Floats) -> Floats:
    """The norm of each column, but 1 in place of 0, so that it can be divided by."""
    found = norms(columns)
    return np.where(found > 0, found, 1.0)


def check_budget(budget: int, needed: int) -> None:
    """Refuse a budget of which the `needed` probes would leave the search less than a third."""
    if budget < 1.5 * needed:
        raise ConfigError(
            f"the standard errors take up to {needed} evaluations, so this fit needs a budget "
            f"of at least {int(1.5 * needed + 0.5)}, got {budget}"
        )


def ordered_rows(box: Box) -> Rows:
    """The smooth variables, and those in whole steps that may be fine enough to act like them."""
    stepped = box.integers & ~box.unordered & (box.width >= _FEWEST_VALUES)
    return (box.smooth | stepped).nonzero()[0]


def first_steps(box: Box, x: Floats, free: Rows) -> Floats:
    """Steps that suit most smooth models."""
    sizes = np.minimum(np.where(x[free], abs(x[free]), 1e-5), box.width[free])
    return possible_steps(box, x, free, 1e-4 * sizes)


def longest_steps(box: Box, free: Rows) -> Floats:
    return box.width[free] / 8


def possible_steps(box: Box, x: Floats, free: Rows, wanted: Floats) -> Floats:
    """The nearest steps that fit into the box, and that can still be halved."""
    steps = np.maximum(
        np.minimum(wanted, longest_steps(box, free)), 1024 * np.spacing(abs(x[free]))
    )
    possible: Floats = np.where(box.integers[free], 2 * np.ceil(steps / 2), steps)
    return possible


def lost_steps(box: Box, free: Rows, steps: Floats) -> Floats:
    """What to try after steps that changed nothing, through rounding or an x of about 0."""
    longer: Floats = np.maximum(300 * steps, 1e-5 * np.minimum(box.width[free], 1.0))
    return longer


def moved_singly(x: Floats, free: Rows, offsets: Floats) -> Floats:
    """(2·k, d) copies of x, each with one of the (2, k) offsets added to its variable."""
    points = np.empty((*offsets.shape, len(x)))
    points[:] = x
    points[:, np.arange(len(free)), free] += offsets
    rows: Floats = points.reshape(-1, len(x))
    return rows


def offsets_within(box: Box, x: Floats, free: Rows, steps: Floats) -> Floats:
    """(2, k) a step to both sides of each variable where the box allows, and else two to one."""
    up, down = x[free] + steps <= box.upper[free], x[free] - steps >= box.lower[free]
    first = np.where(up, steps, -steps)
    return np.array([first, np.where(up & down, -first, 2 * first)])


def parabolas(
    x: Floats, free: Rows, at_x: Floats, probed: Floats, at_probes: Floats
) -> tuple[Floats, Floats]:
    """The (m, k) first and second derivatives of m values, from x and two probes of a variable."""
    k = len(free)
    a, b = probed.reshape(2, k, -1)[:, np.arange(k), free] - x[free]
    to_a, to_b = (at_probes[:k] - at_x).T / a, (at_probes[k:] - at_x).T / b
    halves = (to_a - to_b) / (a - b)
    return to_a - a * halves, 2 * halves
