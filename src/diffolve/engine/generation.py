"""One generation, top to bottom."""

import attrs
import numpy as np

from diffolve.authoring.arrays import REJECTED, Floats, Mask, Params, Rows, all_rows, locked
from diffolve.authoring.outcome import Outcome, gains
from diffolve.authoring.points import Points, concatenate
from diffolve.engine.members import Members, params_at
from diffolve.engine.steps import Steps


@attrs.define(eq=False)
class Generation:
    """A generation under way. Its trials are judged in order: all at once, or one by one."""

    targets: Rows
    params: Params
    lookahead: int | None
    parents: Points
    """The parents of `trials`, row for row."""
    trials: Floats | None = None
    """Built and not yet stale; the first `offset` of them have been judged."""
    offset: int = 0
    judged: int = 0
    verdicts: list[tuple[Points, Points, Mask]] = attrs.field(factory=list)

    @classmethod
    def begin(cls, steps: Steps, population: Points) -> "Generation":
        targets = steps.choose_targets()
        # Only an outcome looks at the parents after they have been overwritten.
        shared = targets is all_rows(len(population.f)) and not steps.after_generation.providers
        parents = population if shared else population.take(targets)
        return cls(targets, steps.control(parents), steps.lookahead(), parents)

    def next_trials(self, steps: Steps, population: Points) -> Floats:
        if self.lookahead is None:
            return steps.trials(self.targets, self.parents, self.params)
        if self.trials is None or self.offset == len(self.trials):
            ahead = slice(self.judged, self.judged + self.lookahead)
            self.parents, self.offset = population.take(self.targets[ahead]), 0
            params = params_at(self.params, ahead)
            # A copy, because a component may build the next ones in the same array.
            self.trials = locked(steps.trials(self.targets[ahead], self.parents, params).copy())
        return self.trials[self.offset : self.offset + 1]

    def judge(self, steps: Steps, members: Members, trials: Points) -> None:
        targets, parents, n = self.targets, self.parents, len(trials.f)
        if n < len(targets):
            targets = targets[self.judged : self.judged + n]
            parents = parents[self.offset : self.offset + n]
        claims, any_accepted = steps.select(targets, parents, trials)
        if any_accepted:
            members.install(trials, claims, self.params, self.judged)
            self.trials = None
        self.offset += n
        self.judged += n
        if steps.after_generation.providers:
            self.verdicts.append((parents, trials, claims != REJECTED))

    def outcome(self) -> Outcome:
        parents, trials, accepted = self.verdicts[0]
        if len(self.verdicts) > 1:
            all_parents, all_trials, all_accepted = zip(*self.verdicts, strict=True)
            parents, trials = (
                concatenate(all_parents).read_only(),
                concatenate(all_trials).read_only(),
            )
            accepted = np.concatenate(all_accepted)
        targets, params = self.targets, self.params
        if self.judged < len(targets):
            targets, params = targets[: self.judged], params_at(params, slice(self.judged))
        gain = locked(gains(parents, trials, accepted))
        return Outcome(targets, parents, trials, params, locked(accepted), gain)
