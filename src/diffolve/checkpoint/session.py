"""What an `Optimizer` shares with its checkpoint."""

import threading
from typing import Any

import attrs

from diffolve.authoring.arrays import Rows
from diffolve.config.config import Config
from diffolve.engine.batch import Batch
from diffolve.engine.search import Search
from diffolve.space.space import Space


@attrs.define(eq=False)
class Session:
    space: Space
    config: Config
    search: Search
    objective: dict[str, Any] | None = None
    """How to recognize the objective, where it is known."""
    changing: bool = False
    """The search is between two states, and cannot be saved. An exception leaves this set."""
    lock: threading.RLock = attrs.field(factory=threading.RLock)
    """Held while saving, and to set `changing` where another thread may be saving."""
    _asked: tuple[Batch | None, Rows | None] = (None, None)

    @property
    def asked_rows(self) -> Rows | None:
        """The rows of the open batch that the latest `ask` gave; None for all of them."""
        batch, rows = self._asked
        return rows if batch is self.search.gate.batch else None

    @asked_rows.setter
    def asked_rows(self, rows: Rows | None) -> None:
        self._asked = self.search.gate.batch, rows
