"""The extra `shares`, which gives more evaluations to the searches that have lately gained.

It sets the `share` of every account in the run's ledger. The last account is its own, and stands
for the generations and for whatever no other search was charged.
"""

import math
from typing import ClassVar

import attrs
import numpy as np

from diffolve import Floats, Run, component, hookimpl, option
from diffolve_auto.account import OPENING, Account, SearchLedger

_GROWTH = 1.1  # of `nfev`, from one review to the next
_REVIEWS = 7  # a gain counts for this many, which span half of the run so far
_NEGLIGIBLE = 0.003  # of the population's gap to the best point


@component
class AdaptiveShares:
    """Moves evaluations to the searches that have lately lowered the best value.

    The searches are DE and those of `multistart`, `cma` and `exchange`. Each has a usual share: its
    own option `share`, or for DE the rest. Whenever the evaluations have grown by a tenth, a part
    of the budget is dealt out anew, in proportion to each search's recent gain per evaluation.
    Gains count for little if they are tiny beside the population's gap to the best point, and for
    nothing in the first 500·d evaluations or half of the budget, when any search gains with ease.
    Under this part `leading_share` has no effect, and a long search waits for its share.
    """

    weight: float = option(0.6, within="[0, 1]", doc="The part of the budget that follows gains")
    ledger: SearchLedger = attrs.field(init=False, factory=SearchLedger)
    generations: Account = attrs.field(init=False, factory=Account)
    gains: list[Floats] = attrs.field(init=False, factory=list)
    """Each account's gain at the latest reviews."""
    spent: list[Floats] = attrs.field(init=False, factory=list)
    """Each account's evaluations so far, at the latest reviews and the one before them."""
    lowest: float = attrs.field(init=False, default=math.inf)
    """The least value that has led a population at a review."""
    reviewed_at: int = attrs.field(init=False, default=0)
    several_objectives: ClassVar[bool] = False

    @hookimpl(trylast=True)  # once the searches have joined
    def on_start(self, run: Run) -> None:
        self.ledger = ledger = self.ledger.shared(run)
        if not run.nfev:
            rest = 1.0 - sum(each.usual_share for each in ledger.accounts.values())
            ledger.enter("the rest", self.generations, max(rest, 0.0))
            for each in ledger.accounts.values():
                each.share = each.usual_share

    @hookimpl
    def after_generation(self, run: Run) -> None:
        self.ledger.credit(run, self.generations, run.population)
        if run.nfev >= _GROWTH * self.reviewed_at:
            self.reviewed_at = run.nfev
            self._review(run)

    @hookimpl
    def trace(self, run: Run) -> dict[str, float]:
        spent = zip(self.ledger.accounts, self._spent(run).tolist(), strict=True)
        return {f"share of {name}": each / run.nfev for name, each in spent}

    def _spent(self, run: Run) -> Floats:
        """Each account's evaluations. The last, that of the generations, takes all the rest."""
        spent = np.array([each.spent for each in self.ledger.accounts.values()], float)
        spent[-1] = run.nfev - spent.sum()
        return spent

    def _review(self, run: Run) -> None:
        accounts, members = self.ledger.accounts.values(), run.population
        self.lowest = min(self.lowest, members.f.item(members.key.argmin()))
        opened = run.nfev > min(OPENING * run.dim, run.budget / 2)
        self.gains.append(np.array([each.gain if opened else 0.0 for each in accounts]))
        self.spent.append(self._spent(run))
        del self.gains[:-_REVIEWS], self.spent[: -_REVIEWS - 1]
        shares = np.array([each.usual_share for each in accounts])
        with np.errstate(all="ignore"):
            gains = np.sum(self.gains, axis=0)
            rates = gains / (self.spent[-1] - self.spent[0] + run.dim)
            negligible = _NEGLIGIBLE * max(self.lowest - run.best.f, 0.0)
            weight = self.weight * gains.sum() / (gains.sum() + negligible)
            change = weight * (rates / rates.sum() - shares)
        if np.isfinite(change).all():
            shares += change
        for each, share in zip(accounts, shares.tolist(), strict=True):
            each.share, each.gain = share, 0.0
