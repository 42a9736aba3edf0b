"""The search behind one study: an asynchronous `Optimizer`, kept in step with the study's trials.

An optimizer has one space and one budget, and takes values only for its own points. So one rule
serves all else: start a new optimizer with the earlier trials as its first points, and tell it
their values at once. That is done when the space changes or the budget ends, and from time to time
while there are trials that it did not choose. The number of trials that are kept for it is bounded.
"""

import math
from datetime import datetime
from typing import Any

import attrs
import numpy as np
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial

from diffolve import Config, Optimizer, limits
from diffolve.optuna.distributions import Distribution
from diffolve.optuna.losses import Blend, best_first
from diffolve.optuna.study_space import Finished, StudySpace

# An objective in Optuna is seldom smooth or cheap, so the surrogate leads whatever the variables.
_ONE_OBJECTIVE = {
    "preset": "auto",
    "extras.surrogate.unless_smooth": False,
    "extras.surrogate.max_budget": limits.MAX_BUDGET,
    "extras.surrogate.max_variables": 200,
}
_SHORT_STUDY = 200  # trials; so many are left to the surrogate
_BEST_KEPT, _LATEST_KEPT, _MOST_KEPT = 200, 100, 400  # trials


@attrs.frozen
class Suggestion:
    """The point that was chosen for a running trial."""

    point: dict[str, float]
    distributions: dict[str, Distribution]
    id: int


@attrs.define(eq=False)
class StudySearch:
    """Chooses the points of one study. It is not safe for threads."""

    config: Config | None
    budget: int | None
    seed: int
    study_name: str
    seen: dict[int, datetime | None] = attrs.Factory(dict)
    """The finished trials that have been read: when each started, by its number."""
    kept: list[Finished] = attrs.Factory(list)
    """The finished trials from which a new optimizer starts."""
    space: StudySpace = StudySpace({}, {}, [], [])
    optimizer: Optimizer | None = None
    running: dict[int, Suggestion] = attrs.Factory(dict)
    """This sampler's unfinished trials, by their numbers."""
    awaited: set[int] = attrs.Factory(set)
    """The numbers of the running trials that the present optimizer chose."""
    blend: Blend | None = None
    wants_new_start: bool = False
    """Whether the optimizer has missed trials, or follows a blend that is soon to be drawn anew."""
    turns_left: int = 0
    """How many more points the optimizer chooses before such a new start."""

    def serves(self, study: Study, number: int) -> bool:
        """Whether a running trial is of this search's study, and not of one with the same name."""
        if study.study_name != self.study_name or number in self.seen:
            return False
        if number in self.running:
            return True
        known = next((t for t in study.get_trials(deepcopy=False) if t.number in self.seen), None)
        return known is None or known.datetime_start == self.seen[known.number]

    def suggestion(self, study: Study, number: int) -> Suggestion:
        """The point of a running trial. It is empty until a finished trial shows a parameter."""
        if number not in self.running:
            self._read(study)
            self.running[number] = self._choose(number)
        return self.running[number]

    def _read(self, study: Study) -> None:
        """Take in the trials that have finished since the last call, in any process."""
        signs = [-1 if each == StudyDirection.MAXIMIZE else 1 for each in study.directions]
        unseen = (each for each in study.get_trials(deepcopy=False) if each.number not in self.seen)
        surprises = [self._take(each, signs) for each in unseen if each.state.is_finished()]
        if any(surprises) and (space := StudySpace.of(self.kept)) != self.space:
            self.space, self.optimizer = space, None
        if len(self.kept) > _MOST_KEPT:
            # Trials that lie outside the present space come last, however good they were.
            ranked = sorted(best_first(self.kept), key=lambda i: not self.space.row(self.kept[i]))
            chosen = {*ranked[:_BEST_KEPT], *range(len(self.kept))[-_LATEST_KEPT:]}
            self.kept = [self.kept[i] for i in sorted(chosen)]

    def _take(self, trial: FrozenTrial, signs: list[int]) -> bool:
        """Note a finished trial. True means that it may show something new about the space."""
        finished = Finished.of(trial, signs)
        self.seen[trial.number] = trial.datetime_start
        self.kept.append(finished)
        suggestion = self.running.pop(trial.number, None)
        if not (suggestion and self.optimizer and trial.number in self.awaited):
            self.wants_new_start = True
            return True
        self.awaited.remove(trial.number)
        varied = {name: each for name, each in finished.distributions.items() if not each.single()}
        if any(finished.point[name] != suggestion.point.get(name) for name in varied):
            self.wants_new_start = True
            if "fixed_params" in trial.system_attrs:  # enqueued, so its value is another point's
                finished = attrs.evolve(finished, losses=[math.nan] * len(signs))
        self._tell(self.optimizer, [suggestion.id], [finished])
        has_new_constraint = not finished.constraints.keys() <= {*self.space.constraints}
        return has_new_constraint or varied != suggestion.distributions

    def _choose(self, number: int) -> Suggestion:
        if not self.space.distributions:
            return Suggestion({}, {}, -1)
        is_due = self.wants_new_start and self.turns_left <= 0
        if not self.optimizer or is_due or not (trials := self.optimizer.suggest()):
            self.optimizer = self._new_optimizer(number)
            trials = self.optimizer.suggest()
        self.awaited.add(number)
        self.turns_left -= 1
        coordinates = zip(self.space.distributions, trials.x[0].tolist(), strict=True)
        point = {name: x for name, x in coordinates if not math.isnan(x)}
        distributions = {name: self.space.distributions[name] for name in point}
        return Suggestion(point, distributions, trials.ids.item())

    def _new_optimizer(self, number: int) -> Optimizer:
        count, others, objectives = len(self.seen), len(self.running), len(self.kept[0].losses)
        seed = seed_from(self.seed, number)  # processes that share a seed must still differ
        is_short = count < _SHORT_STUDY
        blends = objectives > 1 and is_short and not self.config  # the surrogate models one value
        is_front = objectives > 1 and not blends
        end = self.budget if self.budget and self.budget > count + others else _assumed_end(count)
        rows = {each.number: self.space.row(each) for each in self.kept}
        earlier = [each for each in self.kept if rows[each.number]]
        optimizer = Optimizer(
            self.space.variables(),
            config=self.config or (None if is_front else _ONE_OBJECTIVE),
            budget=end - count + len(earlier),
            seed=seed,
            x0=[*filter(None, rows.values())] or None,
            objectives=objectives if is_front else None,
            asynchronous=others + 1,
        )
        self.blend = Blend.at_random(self.kept, seed) if blends else None
        if earlier:
            self._tell(optimizer, optimizer.suggest(len(earlier)).ids, earlier)
        self.awaited, self.wants_new_start = set(), blends
        # The surrogate loses little by starting again, but the searches after it lose their way.
        # The trials that are running now will be missed, and must not end this optimizer at once.
        self.turns_left = (count // 20 if is_short else count // 2) + 4 * others
        return optimizer

    def _tell(self, optimizer: Optimizer, ids: Any, trials: list[Finished]) -> None:
        losses, names = np.array([each.losses for each in trials]), self.space.constraints
        # As in Optuna, a constraint that a trial did not set is met.
        inequalities = [[each.constraints.get(name, 0.0) for name in names] for each in trials]
        optimizer.tell(self.blend(losses) if self.blend else losses, inequalities, ids=ids)


def _assumed_end(count: int) -> int:
    """The length to plan for, when a study of unknown length has so many finished trials.

    A run refines its best point near its end, so the ends come often while the study is young.
    """
    return max(2 * count, 50) if count < _SHORT_STUDY // 2 else 4 * count


def seed_from(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
