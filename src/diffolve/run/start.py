"""The points that a run is given to start from: `x0`, and those whose values are `known`."""

from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.run.known import Known
from diffolve.space.space import Space
from diffolve.space.values import Names


@attrs.define(eq=False)
class Start:
    """The known points of a run. Their best is its first evaluation, and is called the leader."""

    known: Known | None = None
    """The known points, until the leader has been confirmed."""
    digest: str | None = None
    """Tells on resuming whether the call has the same known points."""
    leader: Floats | None = None
    """The leader in the user's units. It must decode to the same bits after a resume."""

    @classmethod
    def of(cls, known: Known | None, search: Search) -> "Start":
        if not (known and len(known.f)):
            return cls()
        leader = known.choose_leader(search.goal.sign, search.run.equality_tolerance)
        return cls(known, known.digest, leader)

    def points(self, space: Space, budget: float) -> Floats | None:
        """The points that lead the first population: the leader, and then `x0`."""
        first = space.x0
        if self.leader is not None:
            first = np.vstack([space.pin(self.leader), *([] if first is None else [first])])
        if first is not None and len(first) > budget:
            given = "x0 and the best of known are" if self.known else "x0 has"
            raise ConfigError(f"{given} {len(first)} points, more than the budget of {budget}")
        return first

    def confirmed_by(self, row: Floats, names: Names, search: Search, space: Space) -> bool:
        """Judge the leader's value and constraints. If they agree, the search gets the others."""
        assert self.known is not None
        if confirmed := self.known.confirmed_by(row, search.goal, names):
            search.known, self.known = self.known.others(search, space, names), None
        return confirmed

    def capture(self) -> dict[str, Any]:
        known = self.known and attrs.asdict(self.known, recurse=False)
        return {"known": known, "digest": self.digest, "leader": self.leader}

    @classmethod
    def restored(cls, state: dict[str, Any], space: Space) -> "Start":
        if state["leader"] is not None:
            space.pin(state["leader"])
        return cls(state["known"] and Known(**state["known"]), state["digest"], state["leader"])
