"""SciPy's algorithm arguments as a `Config`, and how `config=` combines with them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from diffolve.compat.convergence import Converged
from diffolve.compat.parts import Lampinen, RoundAndRedraw, RoundTrials
from diffolve.config.config import Config, ConfigLike
from diffolve.config.names import canonical
from diffolve.errors import ConfigError

_MUTATIONS = {
    "best1": {"name": "best", "pairs": 1},
    "best2": {"name": "best", "pairs": 2},
    "rand1": {"name": "rand", "pairs": 1},
    "rand2": {"name": "rand", "pairs": 2},
    "randtobest1": {"name": "rand-to-best"},
    "currenttobest1": {"name": "current-to-best"},
}
_CROSSOVERS = {"bin": "binomial", "exp": "exponential"}
_STRATEGIES = {base + end: (base, end) for base in _MUTATIONS for end in _CROSSOVERS}
_INITIALIZERS = {
    "latinhypercube": "latin-hypercube",
    "sobol": "sobol",
    "halton": "halton",
    "random": "uniform",
}


def variation(strategy: str, mutation: Any, recombination: float) -> dict[str, Any]:
    """The mutation, crossover and control that SciPy's arguments stand for."""
    if strategy not in _STRATEGIES:
        raise ConfigError(
            f"Please select a valid mutation strategy: {', '.join(_STRATEGIES)} or a callable; "
            f"got {strategy!r}"
        )
    F = np.array(mutation, float).reshape(-1)[:2]
    if not len(F) or not ((F >= 0) & (F < 2)).all():
        raise ConfigError(
            f"The mutation constant must be a number or a (min, max) pair in [0, 2), got {mutation}"
        )
    base, end = _STRATEGIES[strategy]
    CR = min(max(float(recombination), 0.0), 1.0)
    return {
        "mutation": _MUTATIONS[base],
        "crossover": _CROSSOVERS[end],
        "control": {"name": "dither", "low": F.min(), "high": F.max(), "CR": CR},
    }


def initializer(init: Any) -> str:
    if not isinstance(init, str):
        return "uniform"  # the given rows take the place of all that it draws
    if init not in _INITIALIZERS:
        raise ConfigError(
            f"The population initialization method must be one of {', '.join(_INITIALIZERS)} "
            f"or an array of shape (S, N), got {init!r}"
        )
    return _INITIALIZERS[init]


def is_whole(config: ConfigLike) -> bool:
    """Whether `config` stands for a whole algorithm, rather than for changes to SciPy's."""
    if isinstance(config, Mapping):
        return any(canonical(str(key)) in ("preset", "algorithm") for key in config)
    return config is not None


def assemble(
    slots: Mapping[str, Any], config: ConfigLike, constrained: bool, tol: float, atol: float
) -> Config:
    """The config to run: SciPy's algorithm with these `slots`, changed or replaced by `config`."""
    # Without crossover, trials stay in the members' plane. Constraints may be why they lie in one.
    control = slots["control"] if config is None and not constrained else {}
    planar = control.get("name") == "dither" and control["CR"] == 1
    converged = Converged(
        tol=float(tol), atol=float(atol), gives_up=config is None, needs_full_rank=planar
    )
    scipy = {
        "preset": "DE/rand/1/bin",  # the bare rule: with no preset, the default's extras would join
        "repair": RoundAndRedraw,
        "selection": Lampinen if constrained else "greedy",
        **slots,
    }
    if config is None:
        return Config({**scipy, "stopping": [converged]})
    if isinstance(config, Mapping) and not is_whole(config):
        chosen = Config(scipy).replace(config)
    else:
        chosen = Config(config).replace(slots)
    rounds = any(part.source is RoundAndRedraw for part in chosen.parts)
    ours: dict[str, list[object]] = {
        "stopping": [converged],
        "extras": [] if rounds else [RoundTrials],
    }
    theirs = {slot: [p.build() for p in chosen.parts if p.slot == slot] for slot in ours}
    return chosen.replace({slot: [*ours[slot], *theirs[slot]] for slot in ours})
