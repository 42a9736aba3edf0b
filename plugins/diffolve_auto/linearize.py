"""Finite differences of the objective and the constraints, measured in box widths."""

import numpy as np

from diffolve import Box, Floats, Points, Rows, Run

_RELATIVE_STEP = 1e-8

EQUALITIES_ONLY_DOC = "Do nothing unless the problem has an equality"


def has_equality(run: Run) -> bool:
    return run.constrained and run.population.equalities.size > 0


def ordered_integers(box: Box) -> Rows:
    """The variables in which a step of 1 leads to a neighbouring value."""
    return np.flatnonzero(box.integers & ~box.unordered)


def step_to(box: Box, x: Floats, end: Floats) -> Floats:
    """The step from x to `end` in the smooth variables, in box widths."""
    step: Floats = ((end - x) / box.unit)[box.smooth_rows]
    return step


def moved_by(box: Box, x: Floats, step: Floats) -> Floats:
    """Where one or more steps in the smooth variables lead from x, clipped to the box."""
    steps = np.zeros((*step.shape[:-1], len(x)))
    steps[..., box.smooth_rows] = np.minimum(np.maximum(step, -1.0), 1.0)
    return box.clip(x + steps * box.width)


def table_of(run: Run, points: Points) -> Floats:
    """A row for each point: f, then values that must be at most 0. An equality gives two."""
    if not run.constrained:
        return points.f[:, None].copy()
    h, tolerance = points.equalities, run.equality_tolerance
    sides = [h - tolerance, -h - tolerance] if h.size else []
    return np.concatenate([points.f[:, None], points.inequalities, *sides], axis=1)


def probe_sizes(box: Box, x: Floats) -> Floats:
    """The steps of finite differences at x that suit exact values, in box widths."""
    at, width = abs(x[box.smooth_rows]), box.width[box.smooth_rows]
    scale = np.minimum(np.maximum(at, np.minimum(width / 100, 1.0)), width)
    sizes: Floats = np.maximum(_RELATIVE_STEP * scale, 64 * np.spacing(at)) / width
    return np.minimum(sizes, 0.5)


def positions(box: Box, x: Floats, both_sides: bool, least: Floats | float = 0.0) -> Floats:
    """Where to probe each smooth variable, at least `least` from x, as (sides, variables)."""
    free = box.smooth_rows
    at, size = x[free], np.maximum(probe_sizes(box, x), least) * box.width[free]
    step = np.where(at + size <= box.upper[free], size, -size)
    return np.array([at + step, at - step] if both_sides else [at + step])


@np.errstate(all="ignore")
def slopes(box: Box, x: Floats, row: Floats, probed: Floats, rows: Floats) -> Floats:
    """The Jacobian at x, where the values are `row`, from the `probed` positions and their `rows`.

    Probes without a finite value are left out, and a slope that has none is 0.
    """
    steps = (probed - x[box.smooth_rows]) / box.width[box.smooth_rows]
    quotients = (rows.reshape(*steps.shape, -1) - row) / steps[..., None]
    usable = np.isfinite(quotients)
    total = np.add.reduce(np.where(usable, quotients, 0.0))
    mean: Floats = total / np.maximum(np.add.reduce(usable), 1)
    return mean.T
