"""Tells a run's record what it needs to know of each evaluation."""

from pathlib import Path
from typing import Any

from diffolve.authoring import Rows
from diffolve.engine.batches import Batches
from diffolve.engine.overlap import Overlap
from diffolve.run.known import Known
from diffolve.space.space import Space
from diffolve.space.values import Values, labels
from diffolve.storage.autosave import Autosave
from diffolve.storage.record import Record


class Recorder:
    """Feeds a `Record` from a flow, which knows each point and the part that made it."""

    def __init__(
        self,
        path: object,
        space: Space,
        autosave: Autosave | None,
        known: Known | None,
        overwrite: bool,
    ) -> None:
        self._space, self._autosave = space, autosave
        others = {
            "checkpoint": autosave.path if autosave else None,
            "known": Path(known.path) if known and known.path else None,
        }
        self.file = Record(path, space, others, overwrite)

    def check(self, flow: Batches | Overlap, state: dict[str, Any] | None, known: bool) -> None:
        """Follow this flow, or refuse a file that is not its record. `known` points lead it."""
        x0 = self._space.x0
        self._flow, self._given = flow, ["known"] * known + ["x0"] * (0 if x0 is None else len(x0))
        self.file.check(state, flow.nfev, flow.search.phase == "done")

    def add(self, ids: Rows, values: Values) -> None:
        """Write the rows of points that are still open."""
        flow, search = self._flow, self._flow.search
        sources, violation, columns = flow.sources(ids), None, {}
        for row in (ids < len(self._given)).nonzero()[0] if self._given else ():
            sources[row] = self._given[ids[row]]
        if search.run.constrained:
            violation = search.tally.columns(values, search.run.equality_tolerance)["violation"]
            names = *search.goal.labels, *labels(values.names)
            columns = dict(zip(names, values.rows().T[1:], strict=True))
        points = self._space.decode(flow.points(ids))
        self.file.write(flow.nfev, ids, points, values, violation, columns, sources, self._save)

    def capture(self) -> dict[str, Any]:
        return self.file.capture(self._flow.nfev)

    def _save(self) -> None:
        if self._autosave:
            due = self._autosave.due
            self._autosave.try_to_save()
            self._autosave.due = due  # this save has no new value, and must delay none
