"""The accounts by which side searches keep to their shares of the evaluations.

A side search is an extra that proposes points between the generations, such as `cma`. Each owns an
`Account`, and all accounts of a run are listed in one `SearchLedger`, which the parts agree on in
`on_start`. A fall of the best value is credited once, to the search that evaluated the new best
point. `shares` reads those gains, and `confirmed` reads the points where searches ended.
"""

import math
from typing import ClassVar

import attrs

from diffolve import Floats, Points, Run

OPENING = 500
"""How long the opening of a run lasts, in evaluations for each variable."""


@attrs.define(eq=False)
class Account:
    """The evaluations that one search has spent and earned, and what it has gained by them."""

    spent: int = 0
    record: float = math.inf
    """The value of the last best point that the search found."""
    gain: float = 0.0
    """How far the search has lowered the best value since `shares` last looked."""
    usual_share: float = 0.0
    share: float | None = None
    """The rate at which the search earns evaluations, or None if the run has no `shares`."""
    earned: float = 0.0
    earned_at: int = 0

    def has_credit(self, run: Run, share: float, leading_share: float) -> bool:
        """Whether the search may spend more evaluations now.

        Unless `shares` has set a rate, the search may use `share` of all evaluations so far, or
        `leading_share` while the best point is its own.
        """
        if self.share is None:
            return self.spent <= (leading_share if self.record == run.best.f else share) * run.nfev
        self.earned += self.share * (run.nfev - self.earned_at)
        self.earned_at = run.nfev
        return self.spent <= self.earned


@attrs.define(eq=False)
class SearchLedger:
    """The accounts of all searches in a run, by name."""

    accounts: dict[str, Account] = attrs.field(factory=dict)
    credited: float = math.inf
    """The least feasible value whose gain has been credited."""
    ends: list[tuple[Floats, float]] | None = None
    """Where independent searches ended, and with what value; None unless `confirmed` is there.

    `confirmed` drops the ends that disagree with the best point.
    """

    def shared(self, run: Run) -> "SearchLedger":
        """The run's ledger, which is that of the first part to ask. Call it in `on_start`."""
        ledger: SearchLedger = run.shared.setdefault(__name__, self)
        return ledger

    def enter(self, name: str, account: Account, share: float) -> None:
        account.usual_share = share
        while self.accounts.setdefault(name, account) is not account:
            name += "'"  # the same part may be listed twice

    def credit(self, run: Run, account: Account, points: Points) -> None:
        """Credit the account with the best point, if that is new and among `points`."""
        best = run.best
        if best.f in (self.credited, account.record) or best.f not in points.f:
            return
        account.record = best.f
        if best.feasible:
            if math.isfinite(gain := self.credited - best.f):
                account.gain += gain
            self.credited = best.f

    def report_end(self, x: Floats, f: float) -> None:
        if self.ends is not None:
            self.ends.append((x, f))


@attrs.define(eq=False, kw_only=True)
class SideSearch:
    """The base of the extras that search between the generations and keep an `Account`."""

    account: Account = attrs.field(init=False, factory=Account)
    ledger: SearchLedger = attrs.field(init=False, factory=SearchLedger)
    needs_exact_values: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    def join(self, run: Run, name: str, share: float) -> None:
        """Enter this search's account in the run's ledger. Call it in `on_start`."""
        self.ledger = self.ledger.shared(run)
        self.ledger.enter(name, self.account, share)

    def settle(self, run: Run, points: Points) -> None:
        """Charge this search for evaluated points, and credit it with any gain among them."""
        self.account.spent += len(points.f)
        self.ledger.credit(run, self.account, points)
