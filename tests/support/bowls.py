"""One bowl in each form that a mode calls for. Workers load this module, and so not pytest."""

import attrs
import numpy as np

OPTIMUM = np.array([1.0, -2.0])
NOISE = np.random.default_rng(0)


@attrs.frozen
class Bowl:
    """The function that the settings call for. Its one best point is `OPTIMUM`, or next to it."""

    settings: dict

    def __call__(self, given):
        wants = self.settings.get
        x = np.array([given["a"], given["b"]]).T if isinstance(given, dict) else given
        if wants("on_error") and x[1] > 3:
            raise ArithmeticError("diverged")
        gaps = x - OPTIMUM
        if wants("residuals"):
            return np.concatenate([gaps, np.full_like(gaps, 0.01)], axis=-1)
        value = (gaps**2).sum(axis=-1)
        if wants("objectives"):
            return value, ((gaps - 0.1) ** 2).sum(axis=-1)
        if wants("noisy"):
            value = value + NOISE.normal(0, 1e-5, value.shape)
        return -value if wants("maximize") else value


def at_least_two(x):
    return 2 - x[0]
