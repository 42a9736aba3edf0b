"""Tracks the single points of an asynchronous run, and joins them into batches for components.

Each point has a ticket, which is first ready, then open under an id, and gone once its value has
arrived. Ids count up in the order in which points go out, and none is used twice.
"""

from collections import deque
from typing import Any, NamedTuple

import attrs
import numpy as np

from diffolve.authoring import Array, Floats, Outcome, Params, Points, Rows
from diffolve.authoring.arrays import locked
from diffolve.authoring.outcome import outcome_of
from diffolve.authoring.points import joined, table_of
from diffolve.engine.search import Search
from diffolve.space.values import Values, stacked_rows

Arrival = tuple[Floats, float, Floats | None, Floats | None]
"""A point that waits for its batch: its x, value to minimize, objectives and constraint values."""


def arrival_of(point: Points, values: Values) -> Arrival:
    tables = values.objectives, values.constraints
    objectives, constraints = (None if each is None else each[0] for each in tables)
    return point.x[0], point.f.item(), objectives, constraints


class JudgedTrial(NamedTuple):
    """A trial that has come back and met the member of its row."""

    row: int
    parent: Points
    trial: Points
    params: dict[str, float]
    accepted: bool

    def capture(self) -> tuple[Any, ...]:
        return self.row, table_of(self.parent), table_of(self.trial), self.params, self.accepted

    @classmethod
    def restored(cls, state: tuple[Any, ...]) -> "JudgedTrial":
        row, parent, trial, params, accepted = state
        return cls(row, Points(**parent), Points(**trial), params, accepted)


@attrs.define(eq=False)
class Ticket:
    """A point that has no value yet."""

    kind: str
    """What the point belongs to: "members", "trials", a "proposal", or the "pipelined" points."""
    x: Floats
    row: int = 0
    """A trial's row of the population (-1 once that is gone), or a point's row in its proposal."""
    params: dict[str, float] = attrs.field(factory=dict)
    columns: tuple[str, ...] = ()
    """The names of the `params` that travel with the trial into the population."""
    proposal: int = 0
    proposer: int | None = None
    """The component that a proposed point goes back to."""
    stale: bool = False
    """Whether the point was meant for a population that has been given up."""


def batch_of(search: Search, arrivals: list[Arrival]) -> Points:
    """Points that were counted one by one, as one batch that the components have seen."""
    x, f, objectives, constraints = zip(*arrivals, strict=True)
    run, tally, values = search.run, search.tally, Values(locked(np.array(f)))
    columns = {}
    if run.constrained:
        values = Values(
            values.f,
            _table(objectives, len(search.goal.objectives)),
            _table(constraints, sum(tally.constraint_counts)),
        )
        columns = tally.columns(values, run.equality_tolerance)
    return search.shown(Points(locked(np.array(x)), values.f, values.f, columns))


def _table(rows: tuple[Floats | None, ...], width: int) -> Floats:
    """The rows as a table. A point that failed before the width was known gets NaN."""
    blank = np.full(width, np.nan)
    return np.array([blank if row is None or len(row) != width else row for row in rows])


def outcome_from(verdicts: list[JudgedTrial], like: Params) -> Outcome:
    """These verdicts as one outcome, in which a parameter has the form that it has in `like`.

    A parameter that is one number there becomes a column only if these trials differ in it.
    """
    rows, parents, trials, each, accepted = zip(*verdicts, strict=True)
    params: dict[str, Any] = {}
    for name, value in like.items():
        column = locked(np.array([own[name] for own in each])[:, None])
        params[name] = value if isinstance(value, float) and (column == value).all() else column
    won = np.flatnonzero(accepted)
    return outcome_of(locked(np.array(rows)), joined(parents), joined(trials), params, won)


@attrs.define(eq=False)
class Proposal:
    """A batch that its proposer gets back as a whole."""

    proposer: int | None
    size: int
    seen: Array | None
    """The members' keys when the proposal was made, if it holds the generation open."""
    arrivals: dict[int, Arrival] = attrs.field(factory=dict)
    residuals: dict[int, Floats | None] = attrs.field(factory=dict)
    """The residuals of the `arrivals`. Both are keyed by the row in the proposal."""

    def batch(self, search: Search) -> tuple[Points, Floats | None]:
        """The proposal's points that have arrived, and their residuals."""
        rows = range(len(self.arrivals))
        points = batch_of(search, [self.arrivals[row] for row in rows])
        return points, stacked_rows([(1, self.residuals[row]) for row in rows])


class Tickets:
    """The points that are `open` under their ids, and those that are ready to go out."""

    def __init__(self, dim: int) -> None:
        self.open: dict[int, Ticket] = {}
        self.next_id = 0
        self._dim = dim
        self._ready: deque[Ticket] = deque()
        self._again: deque[int] = deque()

    @property
    def waiting_count(self) -> int:
        return len(self.open)

    def waiting(self) -> Rows:
        return np.fromiter(self.open, np.intp, len(self.open))

    def is_open(self, ids: Rows) -> Any:
        return np.array([each in self.open for each in ids.tolist()], bool)

    def points(self, ids: Rows) -> Floats:
        return np.array([self.open[each].x for each in ids.tolist()]).reshape(-1, self._dim)

    def suggest_again(self, id: int) -> None:
        self._again.append(id)

    def suggest_all_again(self) -> None:
        """Let `suggest` give the open points once more, since whoever had them may be gone."""
        self._again = deque(self.open)

    def _reissue(self, n: int) -> list[int]:
        ids: list[int] = []
        while self._again and len(ids) < n:
            if (again := self._again.popleft()) in self.open:
                ids.append(again)
        return ids

    def _issue(self, n: int) -> range:
        ids = range(self.next_id, self.next_id + min(n, len(self._ready)))
        for id in ids:
            self.open[id] = self._ready.popleft()
        self.next_id = ids.stop
        return ids

    def _drop_ready(self, *kinds: str) -> None:
        self._ready = deque(ticket for ticket in self._ready if ticket.kind not in kinds)

    def capture(self) -> dict[str, Any]:
        return {
            "next_id": self.next_id,
            "open": {id: attrs.asdict(each, recurse=False) for id, each in self.open.items()},
            "ready": [attrs.asdict(each, recurse=False) for each in self._ready],
            "again": [*self._again],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.next_id = state["next_id"]
        self.open = {id: Ticket(**each) for id, each in state["open"].items()}
        self._ready = deque(Ticket(**each) for each in state["ready"])
        self._again = deque(state["again"])
