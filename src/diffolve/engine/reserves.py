"""Evaluations that components keep back for a last step of their own.

`run.budget` and `run.reserved` always add up to the user's budget.
"""

from diffolve.authoring import Run
from diffolve.engine import checks
from diffolve.engine.dispatch import Dispatcher
from diffolve.errors import ConfigError


class Reserves:
    def __init__(self, run: Run, hooks: Dispatcher) -> None:
        self._run, self._facts, self._hooks = run, vars(run), hooks
        self._split(run.budget, 0)

    def hand_out(self) -> bool:
        """Add the reserves to the budget of a search that has ended. False if none are due."""
        run = self._run
        if not run.reserved or run.stop_reason == "callback":
            return False
        self._facts.update(budget=run.budget + run.reserved, reserved=0, closing=True)
        return True

    def raise_budget(self, budget: int) -> None:
        """Go on after a stop, or to a larger budget. A rule that is still met stops it again."""
        run = self._run
        if not run.closing or run.stop_reason == "callback":
            self._facts["stop_reason"] = "budget" if run.closing else None
        self._split(budget, run.budget)

    def _split(self, budget: int, spent: int) -> None:
        """Divide the budget between the search and the components that reserve some of it.

        The search keeps what it may have `spent`, and goes on only if it gets more than that.
        """
        run, hooks = self._run, self._hooks
        reserves = {
            number: checks.count(hook, hook.call(run, budget), 0)
            for number, hook in hooks.reservers.items()
        }
        hooks.closers = {number for number, count in reserves.items() if count}
        if (reserved := sum(reserves.values())) >= budget:
            who = " and ".join(hooks.reservers[number].providers for number in hooks.closers)
            raise ConfigError(f"{who} would keep back the whole budget of {budget}")
        if budget - reserved > spent:
            self._facts.update(closing=False, stop_reason=None)
        own = budget if run.closing else max(budget - reserved, spent)
        self._facts.update(budget=own, reserved=budget - own)
