"""An asynchronous run: points go out when they are wanted, and come back in any order.

Components still see one generation at a time. A generation has at least `width` trials, each bred
from the population of the moment when it goes out. A trial meets the current member of its row when
it comes back. The generation ends when all its trials are out, a population's worth have come back,
and more points are wanted. Its outcome holds the trials that came back while it was open, whichever
generation bred them, each with its own parameters.

New members and proposals reach the components as whole batches. While those are on their way, more
new members, or trials, keep the workers busy. A proposer has one open proposal. A restart waits
for it, and so does the generation's end, unless the proposer declares itself `asynchronous`. One
that is `pipelined` is never waited for, and gets each point back as it arrives. Open points count
against the budget, so it is never exceeded.
"""

from collections import deque
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Array, Floats, Points, Rows
from diffolve.authoring.arrays import locked
from diffolve.authoring.outcome import params_at
from diffolve.engine import checks
from diffolve.engine.search import POPULATIONS_BETWEEN_GENERATIONS, Search
from diffolve.engine.tally import Tally
from diffolve.engine.tickets import (
    Arrival,
    JudgedTrial,
    Proposal,
    Ticket,
    Tickets,
    arrival_of,
    batch_of,
    outcome_from,
)
from diffolve.space.values import Values

# Trials are cheaper in batches. With this many open points for each, waiting adds 3% to their age.
_OPEN_PER_TRIAL_AHEAD = 32
_PLAIN_STATE = ("alone", "wanted", "newcomers", "may_propose", "restart_due", "bred")


class Overlap(Tickets):
    """The flow of an asynchronous run, with the same methods as `Batches`."""

    def __init__(self, search: Search, width: int) -> None:
        super().__init__(search.run.dim)
        self.search, self.width = search, width
        self._wanted = 0
        """How many new members must arrive before the population goes on."""
        self._newcomers: list[Arrival] = []
        self._proposals: dict[int, Proposal] = {}
        self._alone = self._may_propose = self._restart_due = False
        self._bred = 0
        self._verdicts: list[JudgedTrial] = []

    def start(self, x0: Floats | None, alone: bool) -> None:
        search = self.search
        search.start(x0, alone)
        self._alone = alone
        self._want_members(search.whole_batch())
        search.points = search.beyond = None

    @property
    def width(self) -> int:
        return self.search.run.in_flight

    @width.setter
    def width(self, width: int) -> None:
        self.search.facts["in_flight"] = width

    @property
    def nfev(self) -> int:
        return self.search.run.nfev

    def sources(self, ids: Rows) -> list[str]:
        tickets = [self.open[each] for each in ids.tolist()]
        return [self.search.source(each.kind, each.proposer) for each in tickets]

    def ask(self) -> Floats:
        """All open points, after topping them up to `width`."""
        self._again.clear()
        self.suggest(self.width - len(self.open))
        return self.points(self.waiting())

    def suggest(self, n: int) -> Rows:
        search, run, ids = self.search, self.search.run, self._reissue(n)
        phase, search.phase = search.phase, "busy"
        while phase != "done" and (room := min(n - len(ids), run.remaining - len(self.open))) > 0:
            if not self._prepare(room):
                break
            ids += self._issue(room)
        search.phase = phase
        return np.array(ids, np.intp)

    def take(self, ids: Rows, values: Values) -> None:
        """Take in the values of these open points, one after the other."""
        search = self.search
        phase, search.phase = search.phase, "busy"
        for row, id in enumerate(ids.tolist()):
            ticket = self.open.pop(id)
            own = values if len(ids) == 1 else values.take(np.array([row]))
            point = search.count(ticket.x[None], own, ids[row, None])
            self._deliver(ticket, point, own)
        search.phase = phase

    def _deliver(self, ticket: Ticket, point: Points, values: Values) -> None:
        """Bring a counted point to its proposal, its proposer, the newcomers or selection."""
        arrival = arrival_of(point, values)
        residuals = values.residuals if self.search.wants_residuals(ticket.proposer) else None
        if ticket.kind == "proposal":
            proposal = self._proposals[ticket.proposal]
            proposal.arrivals[ticket.row], proposal.residuals[ticket.row] = arrival, residuals
            if len(proposal.arrivals) == proposal.size:
                self._return_proposal(ticket.proposal)
        elif ticket.kind == "pipelined":
            self._hand_back(ticket.proposer, self.search.shown(point), residuals, None)
        elif ticket.kind == "members" and self._wanted and not ticket.stale:
            self._newcomers.append(arrival)
            # Known points join the first members, once the first of all has confirmed them.
            if len(self._newcomers) >= self._wanted and not (self._alone and 0 in self.open):
                self._admit_members()
        else:
            self._select(ticket, self.search.shown(point))

    def proceed(self) -> None:
        """Once nothing is open, find out whether anything more will be suggested."""
        search, run = self.search, self.search.run
        if self.open or search.phase == "done":
            return
        search.phase = "busy"
        if not run.remaining or (run.stop_reason and run.stop_reason != "callback"):
            if self._newcomers:
                self._admit_members()
            for number, proposal in [*self._proposals.items()]:
                if not run.remaining and proposal.arrivals:  # the budget cut it short
                    self._return_proposal(number)
            if search.generation and self._verdicts and not (run.remaining and self._proposals):
                self._end_generation()
        if run.remaining and self._prepare(1):
            search.phase = "trials"
        else:
            search.stop(run.stop_reason or "budget")
            if search.reserves.hand_out():
                self._drop_ready("members", "trials", "pipelined")
                search.phase, self._may_propose = "trials", True
                self.proceed()

    def _prepare(self, n: int) -> bool:
        """Make sure that a point is ready, and at most about n. False if there is none for now."""
        search, run, generation = self.search, self.search.run, self.search.generation
        if run.stop_reason == "callback":
            return False
        if self._ready:
            return True
        due = generation and self._bred >= len(generation[0])
        due = due and len(self._verdicts) >= search.members.size
        held = due and any(each.seen is not None for each in self._proposals.values())
        if due and not held:
            self._end_generation()
        if self._ready:
            return True
        if self._wanted and not run.stop_reason:
            extra = search.new_members(max(self._wanted, min(n, self.width)))
            self._ready += (Ticket("members", x) for x in extra)
        elif (held or not self._propose()) and not run.stop_reason:
            self._restart_or_breed(n)
        return bool(self._ready)

    def _restart_or_breed(self, n: int) -> None:
        search = self.search
        if not search.generation:
            self._restart_due = self._restart_due or search.should_restart()
            if self._restart_due and not self._proposals:
                self._restart()
                return
            names = search.choose_targets(at_least=self.width)[2].keys()
            self._verdicts = [each for each in self._verdicts if each.params.keys() == names]
            self._bred = 0
        self._breed(max(n, len(self.open) // _OPEN_PER_TRIAL_AHEAD))

    def _breed(self, n: int) -> None:
        """Make up to n trials ready. After the generation's last target, its first comes again."""
        assert self.search.generation is not None
        targets, _, params = self.search.generation
        first = self._bred % len(targets)
        ahead = slice(first, first + n)
        targets, params = targets[ahead], params_at(params, ahead)
        trials = self.search.breed(targets, self.search.members.view.take(targets), params)
        self._bred += len(targets)
        columns = tuple(name for name, value in params.items() if not isinstance(value, float))
        for i, x in enumerate(locked(trials.copy())):
            own = {name: v if isinstance(v, float) else v.item(i) for name, v in params.items()}
            self._ready.append(Ticket("trials", x, targets.item(i), own, columns))

    def _select(self, ticket: Ticket, trial: Points) -> None:
        search, members, hook = self.search, self.search.members, self.search.hooks.select
        if ticket.stale or not members.size:
            return
        # A latecomer without a row of its own challenges the worst member.
        has_row = ticket.kind == "trials" and ticket.row >= 0
        row = locked(np.array([ticket.row if has_row else members.view.key.argmax()]))
        parent = members.view.take(row)
        if ticket.kind == "members":
            members.install_few(hook, np.where(trial.key < parent.key, row, -1), trial, {})
            return
        columns = {name: np.array([[ticket.params[name]]]) for name in ticket.columns}
        claim = hook.call(search.run, row, parent, trial)
        accepted = bool(members.install_few(hook, claim, trial, columns)[0])
        if not search.generation or ticket.params.keys() == search.generation[2].keys():
            self._verdicts.append(JudgedTrial(row.item(), parent, trial, ticket.params, accepted))

    def _end_generation(self) -> None:
        search, verdicts, self._verdicts = self.search, self._verdicts, []
        assert search.generation is not None
        params = search.generation[2]
        outcome = outcome_from(verdicts, params) if search.hooks.outcome_wanted else None
        search.end_generation(outcome, params, sum(v.accepted for v in verdicts) / len(verdicts))
        self._review()

    def _review(self) -> None:
        """Between generations, resize the population and ask whether to stop."""
        search, before = self.search, self.search.members
        size = search.review()
        if search.members.size < before.size:
            moved = np.full(before.size + 1, -1)
            moved[search.members.kept] = np.arange(size)
            for ticket in (*self.open.values(), *self._ready):
                if ticket.kind == "trials" and not ticket.stale:
                    ticket.row = moved.item(ticket.row)
            self._verdicts = [
                v._replace(row=moved.item(v.row)) for v in self._verdicts if moved[v.row] >= 0
            ]
        self._may_propose = True
        if search.run.stop_reason:
            self._drop_ready("members", "trials")
        elif size > search.members.size and search.run.remaining:
            self._want_members(search.new_members(size - search.members.size))

    def _want_members(self, x: Floats) -> None:
        self._wanted, self._newcomers = len(x), []
        self._ready += (Ticket("members", each) for each in locked(x))

    def _admit_members(self) -> None:
        newcomers, self._newcomers, self._wanted = self._newcomers, [], 0
        self._drop_ready("members")
        self.search.admit(batch_of(self.search, newcomers))
        self._review()

    def _propose(self) -> bool:
        search, run, hooks = self.search, self.search.run, self.search.hooks
        overdue = run.nfev - run.bred_at > POPULATIONS_BETWEEN_GENERATIONS * max(
            search.members.size, self.width
        )
        waits = (overdue or self._restart_due) and not run.stop_reason
        if waits or not self._may_propose or len(self._proposals) >= hooks.proposer_count:
            return False
        hooks.busy = {each.proposer for each in self._proposals.values()}
        if (answer := hooks.propose.call(run)) is None:
            self._may_propose = False
            return False
        x, number = checks.new_points(hooks.propose, answer, run.box, 1), self.next_id + 1
        proposer = hooks.latest_proposer()
        part = None if proposer is None else hooks.components[proposer]
        if getattr(part, "pipelined", False):
            self._ready += (Ticket("pipelined", each, proposer=proposer) for each in x)
            return True
        seen = None if getattr(part, "asynchronous", False) else search.members.view.key.copy()
        self._proposals[number] = Proposal(proposer, len(x), seen)
        self._ready += (
            Ticket("proposal", each, row, proposal=number, proposer=proposer)
            for row, each in enumerate(x)
        )
        return True

    def _return_proposal(self, number: int) -> None:
        proposal = self._proposals.pop(number)
        self._ready = deque(each for each in self._ready if each.proposal != number)
        search, seen = self.search, proposal.seen
        seen = seen if seen is not None and len(seen) == search.members.size else None
        self._hand_back(proposal.proposer, *proposal.batch(search), seen)

    def _hand_back(
        self, proposer: int | None, points: Points, residuals: Floats | None, seen: Array | None
    ) -> None:
        self.search.receive(proposer, points, residuals, seen)
        self._may_propose = True
        if self.search.members.size:
            self.search.ask_to_stop()
        if self.search.run.stop_reason not in (None, "callback"):
            self._drop_ready("members", "trials")

    def _restart(self) -> None:
        self._restart_due = False
        self._give_up_members()
        self.search.count_restart()
        self.start(None, False)

    def _give_up_members(self) -> None:
        for ticket in self.open.values():
            ticket.stale = ticket.kind != "proposal"
        self._drop_ready("members", "trials")
        self._verdicts = []

    def constrain(self, inequalities: int, equalities: int) -> None:
        size = self.search.members.size
        self.search.constrain(inequalities, equalities)
        if size:  # all of which failed before they could reveal the constraints
            self._give_up_members()
            self._want_members(self.search.new_members(size))

    def stop(self, reason: str) -> None:
        self.search.facts["stop_reason"] = reason
        if not self.open:
            self.search.stop(reason)

    def reopen(self, budget: int) -> None:
        search = self.search
        search.reserves.raise_budget(budget)
        search.phase = "trials"
        if search.members.size and not (search.generation or self._wanted):
            self._review()

    def tally(self) -> Tally:
        return self.search.tally

    def uncounted(self, id: int) -> bool:
        return False

    def capture(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, f"_{name}") for name in _PLAIN_STATE},
            **super().capture(),
            "proposals": {n: attrs.asdict(p, recurse=False) for n, p in self._proposals.items()},
            "verdicts": [each.capture() for each in self._verdicts],
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        vars(self).update({f"_{name}": state[name] for name in _PLAIN_STATE})
        self._proposals = {number: Proposal(**each) for number, each in state["proposals"].items()}
        self._verdicts = [*map(JudgedTrial.restored, state["verdicts"])]
        self.search.points = self.search.beyond = None
