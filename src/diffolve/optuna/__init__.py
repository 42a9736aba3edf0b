"""A sampler for Optuna's studies. It needs the extra `optuna`."""

from importlib.util import find_spec

if find_spec("optuna") is None:
    raise ModuleNotFoundError(
        "diffolve.optuna needs Optuna, from the optuna extra. "
        'In the diffolve folder, run: pip install ".[optuna]"',
        name="optuna",
    )

from diffolve.optuna.sampler import Sampler

__all__ = ["Sampler"]
