"""What becomes of values before the search takes them, and the result that is made of them.

The search keeps only what it steers by. The rest is noted here, in this order: the constraints get
their columns, a known point is confirmed, the record gets its rows, a front's archive its points,
and the ledger its witnesses and outputs.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.config.config import Config
from diffolve.engine.batches import Batches
from diffolve.engine.overlap import Overlap
from diffolve.errors import ConfigError
from diffolve.run.archive import Archive
from diffolve.run.conclusion import front_of, result_of
from diffolve.run.known import Known
from diffolve.run.ledger import Ledger
from diffolve.run.start import Start
from diffolve.space.space import Space
from diffolve.space.values import NO_NAMES, Values, at_rows, covers, table_of
from diffolve.storage.witnesses import Witness

if TYPE_CHECKING:
    from diffolve.run.recorder import Recorder
    from diffolve.storage.autosave import Autosave


class Intake:
    def __init__(
        self,
        space: Space,
        flow: Batches | Overlap,
        known: Known | None,
        recorder: "Recorder | None",
        autosave: "Autosave | None",
        in_engine: Callable[..., Any],
    ) -> None:
        self._space, self._flow, self._search = space, flow, flow.search
        self._recorder, self._autosave, self._in_engine = recorder, autosave, in_engine
        goal = flow.search.goal
        self.ledger, self.start = Ledger(goal.names), Start.of(known, flow.search)
        self._archive = Archive() if goal.objectives else None
        self._record_state: dict[str, Any] | None = None

    @property
    def idle(self) -> bool:
        """Whether plain values may from now on go straight to the search."""
        busy = self._recorder or self._search.run.constrained
        return not busy and self.ledger.witness_due == math.inf

    def check_record(self) -> None:
        if self._recorder:
            self._recorder.check(self._flow, self._record_state, self.start.digest is not None)

    def take(self, values: Values, ids: Rows) -> None:
        """Note the values of these open points, and pass them on to the flow."""
        search, flow, (f, details) = self._search, self._flow, values
        if details and details.residuals is not None:
            self.ledger.count_residuals(details.residuals.shape[1])
        table = self._table(values) if details or search.run.constrained else None
        if self.start.known and 0 in ids and not self._confirms(f, table, ids):
            flow.suggest_again(0)
            f, details = at_rows(values, rest := np.flatnonzero(ids))
            ids, table = ids[rest], None if table is None else table[rest]
        if self._recorder and len(ids):
            self._recorder.add(ids, (f, details), table, self.ledger.names)
        if self._archive and table is not None:
            self._archive.add(search, flow.points(ids), (f, details), table)
        f, ledger = search.goal.sign * f, self.ledger
        if ledger.wants_witnesses(search.run.nfev, table):
            ledger.offer_witnesses(self._space.decode(flow.points(ids)), search.run.nfev, f, table)
        if details and details.outputs:
            ledger.keep_outputs(ids, details.outputs)
        self._in_engine(flow.take, ids, f, table, details and details.residuals)

    def _table(self, values: Values) -> Floats | None:
        """The constraint values in the run's columns. Those may grow until a point has a value."""
        names, old = values[1].names if values[1] else NO_NAMES, self.ledger.names
        grows = names != old and not covers(old, names) and covers(names, old)
        if grows and self._flow.tally().best.f == math.inf:
            self.ledger = attrs.evolve(self.ledger, names=names, violating=None)
            self._in_engine(self._flow.constrain, *map(len, names))
        return table_of(values, self.ledger.names)

    def _confirms(self, f: Floats, table: Floats | None, ids: Rows) -> bool:
        at = ids.tolist().index(0)
        row = np.append(f[at], [] if table is None else table[at])
        try:
            return self.start.confirmed_by(row, self.ledger.names, self._search, self._space)
        except ConfigError:
            if self._autosave:  # which would stand in the way of the mended call
                self._autosave.discard()
            if self._recorder:
                self._recorder.file.discard()
            raise

    def witnesses(self) -> tuple[list[Witness], list[Witness]]:
        return self.ledger.witnesses(self._space, self._flow.tally(), self._search.goal.sign)

    def result(self, config: Config) -> Any:
        """A `Result`, or else a `Front`."""
        flow = self._flow
        found = self._space, config, self._search, flow.tally(), flow.nfev, self.ledger
        return front_of(*found, self._archive) if self._archive else result_of(*found)

    def capture(self) -> dict[str, Any]:
        if self._archive:
            self._archive.filter()
        return {
            "archive": self._archive and attrs.asdict(self._archive, recurse=False),
            "ledger": attrs.asdict(self.ledger, recurse=False),
            "start": self.start.capture(),
            "record": self._recorder.capture() if self._recorder else self._record_state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.ledger, self._record_state = Ledger(**state["ledger"]), state["record"]
        self.start = Start.restored(state["start"], self._space)
        self._archive = self._archive and Archive(**state["archive"])
