"""`Sampler`: the calls that Optuna makes, answered from a `StudySearch` under one lock.

Every seed is derived from the sampler's own and a trial's number, so there is no stream to reseed.
"""

import os
import threading
from typing import Any, cast

from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import Study
from optuna.trial import FrozenTrial

from diffolve import Config, ConfigError
from diffolve.config.config import ConfigLike
from diffolve.optuna.distributions import Distribution, nearest
from diffolve.optuna.search import StudySearch, Suggestion, seed_from


class Sampler(BaseSampler):
    """Chooses the trials of an Optuna study: `optuna.create_study(sampler=Sampler(seed=1))`.

    A parameter is drawn at random until a finished trial has shown it, and is then searched.

    Args:
        seed: Makes a study repeatable, if its trials run one at a time.
        config: The algorithm, as for `minimize`. By default, a Gaussian process leads the first
            200 trials. Then `auto` goes on, or `pareto` if there are several objectives.
        budget: How many trials the study will have in all, if you know. It paces the search, and
            does not end the study.
    """

    def __init__(
        self, *, seed: int | None = None, config: ConfigLike = None, budget: float | None = None
    ) -> None:
        checked = Config(config, budget=budget, seed=seed)
        if any(part.slot == "stopping" and part.name != "budget" for part in checked.parts):
            raise ConfigError("Optuna decides when a study ends, so config takes no stopping rule")
        self._config = None if config is None else checked
        self._budget = checked.budget
        self._seed = int.from_bytes(os.urandom(4)) if checked.seed is None else checked.seed
        self._search: StudySearch | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {**self._suggestion(study, trial).distributions}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        point = self._suggestion(study, trial).point
        names = [name for name in search_space if name in point]
        return {name: search_space[name].to_external_repr(point[name]) for name in names}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """A value for a parameter that is new, or whose chosen value lies outside today's range."""
        if (chosen := self._suggestion(study, trial).point.get(param_name)) is not None:
            allowed = nearest(cast(Distribution, param_distribution), chosen)
            return param_distribution.to_external_repr(allowed)
        random = RandomSampler(seed_from(self._seed, trial.number, len(trial.params)))
        return random.sample_independent(study, trial, param_name, param_distribution)

    def _suggestion(self, study: Study, trial: FrozenTrial) -> Suggestion:
        with self._lock:
            # An interrupt may leave the search half changed. It is then made anew from the study.
            search, self._search = self._search, None
            if not search or not search.serves(study, trial.number):
                search = StudySearch(self._config, self._budget, self._seed, study.study_name)
            suggestion = search.suggestion(study, trial.number)
            self._search = search
        return suggestion
