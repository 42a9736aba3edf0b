"""Ways to compare finished trials, with one objective or several."""

import math
from typing import Self

import attrs
import moocore
import numpy as np

from diffolve import Floats
from diffolve.optuna.study_space import Finished

_SUM_WEIGHT = 0.05
_HUGE = 1e100  # in place of infinities, whose sum may have no value


@attrs.frozen(eq=False)
class Blend:
    """Several objectives as one value, by ParEGO's weighted Chebyshev distance (Knowles 2006)."""

    ideal: Floats
    weights: Floats

    @classmethod
    def at_random(cls, trials: list[Finished], seed: int) -> Self:
        """Each objective is scaled by the gap from its best value to its median."""
        finite = [each.losses for each in trials if np.isfinite(each.losses).all()]
        losses = np.array(finite or [[0.0] * len(trials[0].losses)])
        ideal = losses.min(axis=0)
        gaps = np.median(losses, axis=0) - ideal
        shares = np.random.default_rng(seed).dirichlet(np.ones(len(ideal)))
        return cls(ideal, shares / np.where(gaps > 0, gaps, 1.0))

    def __call__(self, losses: Floats) -> Floats:
        terms = ((losses - self.ideal) * self.weights).clip(-_HUGE, _HUGE)
        return np.asarray(terms.max(axis=1) + _SUM_WEIGHT * terms.sum(axis=1))


def best_first(trials: list[Finished]) -> list[int]:
    """The trials' positions: by their violation, and then by their value or front by front."""
    losses = np.nan_to_num([each.losses for each in trials], nan=np.finfo(float).max)
    ranks = moocore.pareto_rank(losses) if losses.shape[1] > 1 else losses[:, 0]
    violations = [
        sum(max(g, 0) for g in each.constraints.values()) if each.complete else math.inf
        for each in trials
    ]
    return [*map(int, np.lexsort(np.array([ranks, violations])))]
