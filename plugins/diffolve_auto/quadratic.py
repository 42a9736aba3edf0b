"""The step that minimizes a quadratic model, within a box and linear constraints."""

import numpy as np

from diffolve import Floats

_MOST_PUSH = 1e4  # times the pull of the gradient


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


def shortest_step(
    gradient: Floats, jacobian: Floats, values: Floats
) -> tuple[Floats, Floats] | None:
    """`best_step` for a Hessian of 1 and no box, or None unless it can meet the constraints."""
    nearest = _least_distance(jacobian, jacobian @ gradient - values)
    return nearest and (nearest[0] - gradient, nearest[1])


def plain_step(
    scale: float, gradient: Floats, jacobian: Floats, values: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """Roughly `best_step` for a Hessian of 1 / `scale`, in time that is linear in the variables.

    Given the multipliers, the step is a clipped one down the Lagrangian. So only they are searched
    for. Their limit keeps them finite where no step meets the constraints.
    """
    from scipy.optimize import fmin_l_bfgs_b

    lengths = np.linalg.norm(jacobian, axis=1)
    lengths[lengths == 0] = np.inf
    normals, distances = jacobian / lengths[:, None], values / lengths
    unit = max(scale * float(np.linalg.norm(gradient)), distances.max()) or 1.0
    descent, distances, least, most = (a / unit for a in (-scale * gradient, distances, low, high))

    def dual(pushes: Floats) -> tuple[float, Floats]:
        wanted = descent - pushes @ normals
        step = wanted.clip(least, most)
        return step @ (wanted - step / 2) - pushes @ distances, -normals @ step - distances

    start, limits = np.zeros(len(values)), [(0.0, _MOST_PUSH)] * len(values)
    pushes = fmin_l_bfgs_b(dual, start, bounds=limits, factr=0, pgtol=1e-12, maxfun=500)[0]
    step = (unit * (descent - pushes @ normals)).clip(low, high)
    return step, unit * pushes / (scale * lengths)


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
