"""The step that minimizes a quadratic model, within a box and linear constraints."""

import numpy as np

from diffolve import Floats


def best_step(
    hessian: Floats, gradient: Floats, jacobian: Floats, values: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats] | None:
    """The step that minimizes the quadratic model, and the multipliers of its constraints.

    It meets values + jacobian·step <= 0 and low <= step <= high. If no step does, the violations
    need only shrink. Returns None if even that fails.
    """
    identity = np.eye(len(gradient))
    rows = np.vstack([jacobian, identity, -identity])
    # With step = newton + back·z, the model is |z|²/2 plus a constant.
    back = np.linalg.inv(np.linalg.cholesky(hessian)).T
    newton = -back @ (back.T @ gradient)
    for demand in (1.0, 0.5, 0.1, 0.01):
        room = np.concatenate([-np.minimum(values, demand * values), high, -low])
        nearest = _least_distance(rows @ back, room - rows @ newton)
        if nearest is not None:
            return newton + back @ nearest[0], nearest[1][: len(values)]
    return None


def _least_distance(rows: Floats, room: Floats) -> tuple[Floats, Floats] | None:
    """The shortest z with rows·z <= room, and its multipliers (Lawson and Hanson 1974)."""
    from scipy.optimize import nnls

    lengths = np.linalg.norm(rows, axis=1)
    usable = lengths > 0  # no step can help a constraint without slope
    lengths[~usable] = 1.0
    excess = np.where(usable, -room / lengths, -1.0)
    scale = excess.max()
    if scale <= 0:
        return np.zeros(rows.shape[1]), np.zeros(len(room))
    system = np.vstack([-rows.T / lengths, np.maximum(excess / scale, -1e12)])
    if not np.isfinite(system).all():
        return None
    goal = np.eye(len(system))[-1]
    try:
        weights = nnls(system, goal, maxiter=30 * len(room))[0]
    except RuntimeError:
        return None
    residual = system @ weights - goal
    if residual[-1] > -1e-12:
        return None
    return scale * residual[:-1] / -residual[-1], scale * weights / lengths / -residual[-1]
