"""A fit's `sigma`: checks it, and turns residuals into ones that scatter alike and independently.

A gap is a datum that is left out: its residual is masked, or its sigma is infinite. Its weighted
residual is exactly 0 at every point.
"""

import reprlib
from typing import Any

import numpy as np

from diffolve.authoring import Floats, Mask
from diffolve.errors import ConfigError
from diffolve.space.returns import as_floats


def checked_sigma(given: Any) -> Floats:
    """`sigma` as an array. A square one is a covariance matrix, and a masked entry is a gap."""
    try:
        sigma = as_floats(given, "sigma is", "a number, an array or a covariance matrix")
    except TypeError as error:
        raise ConfigError(str(error)) from None
    sigma[np.ma.getmaskarray(given) if np.ma.isMaskedArray(given) else False] = np.inf
    scatters = sigma.diagonal() if is_covariance(sigma) else sigma.ravel()
    if len(wrong := np.flatnonzero(~(scatters > 0))):
        where = f" for residual {wrong[0]}" if scatters.size > 1 else ""
        raise ConfigError(
            f"sigma must be above 0, but is {scatters[wrong[0]]:g}{where}. "
            "An infinite sigma leaves a datum out"
        )
    if not np.isfinite(scatters).any():
        raise ConfigError(f"sigma leaves no data: {reprlib.repr(sigma.tolist())}")
    if is_covariance(sigma):
        _cholesky(sigma, np.isfinite(scatters))
    return sigma


class Weights:
    """Weighs tables of (n, m) residuals by a checked `sigma`."""

    def __init__(self, sigma: Floats) -> None:
        self._sigma, self._correlated = sigma, is_covariance(sigma)
        self._factor: tuple[bytes, Floats] = b"", np.empty((0, 0))
        """The last set of data that was used, and the Cholesky factor of their covariance."""

    def check_shape(self, shape: tuple[int, ...], is_complex: bool) -> None:
        """Refuse one point's residuals if they do not match. Complex ones end in an axis of 2."""
        sigma, size = self._sigma, int(np.prod(shape))
        shapes = [shape, shape[:-1]] if is_complex else [shape]
        flat = [(int(np.prod(each)),) for each in shapes]
        allowed = [(size, size)] if self._correlated else [(), (1,), (1, 1), *shapes, *flat]
        if sigma.shape not in allowed:
            raise ConfigError(
                f"sigma has shape {sigma.shape}, but the residuals have {shapes[-1]}. Give one "
                f"number, one for each residual, or a ({size}, {size}) covariance matrix, as "
                "which any square sigma counts"
            )

    def unmeasured(self, m: int) -> Mask:
        """Which of m residuals have an infinite sigma."""
        return np.isinf(self._scatters(m))

    def applied(self, table: Floats, gaps: Mask) -> Floats:
        """The weighted residuals, with 0 in the (m,) `gaps`."""
        if not self._correlated:
            return np.where(gaps, 0.0, table / self._scatters(len(gaps)))
        from scipy.linalg import solve_triangular

        weighted, used = np.zeros_like(table), ~gaps
        factor = self._factor_of(used)
        columns = solve_triangular(factor, table[:, used].T, lower=True, check_finite=False)
        weighted[:, used] = columns.T
        return weighted

    def log_determinant(self, gaps: Mask) -> float:
        """The logarithm of the determinant of the covariance of the data that are no gaps."""
        if self._correlated:
            return 2 * float(np.log(self._factor_of(~gaps).diagonal()).sum())
        return 2 * float(np.log(self._scatters(len(gaps))[~gaps]).sum())

    def _scatters(self, m: int) -> Floats:
        """A number for each residual. The two parts of a complex one share theirs."""
        own = self._sigma.diagonal() if self._correlated else self._sigma.ravel()
        return own if len(own) == m else own.repeat(m // len(own))

    def _factor_of(self, used: Mask) -> Floats:
        known = self._factor  # read once, since threads may share this object
        if known[0] != used.tobytes():
            known = self._factor = used.tobytes(), _cholesky(self._sigma, used)
        return known[1]


def is_covariance(sigma: Floats) -> bool:
    return sigma.ndim == 2 and sigma.shape[0] == sigma.shape[1] > 1


def _cholesky(covariance: Floats, used: Mask) -> Floats:
    matrix = covariance[np.ix_(used, used)]
    scales = np.sqrt(matrix.diagonal())
    try:
        if not (abs(matrix - matrix.T) <= 1e-6 * np.outer(scales, scales)).all():
            raise np.linalg.LinAlgError
        return np.asarray(np.linalg.cholesky(matrix), float)
    except np.linalg.LinAlgError:
        raise ConfigError(
            "a square sigma is a covariance matrix, and must be symmetric and positive definite. "
            "For a sigma of each entry in a square array of residuals, flatten it"
        ) from None
