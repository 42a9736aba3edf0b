"""`cache=True`: a point that was evaluated lately is not evaluated again."""

from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.run.scheduler import Deliver
from diffolve.space.task import Values

CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 200  # what Python spends on an entry besides its numbers


class Cache:
    """Stands in front of `evaluate`, and forgets the points that have gone unused the longest."""

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        """For each point, its value and then those of its constraints, if it has any."""
        self._bytes = 0
        self._inequality_count = 0

    def evaluate(
        self, points: Floats, deliver: Deliver, evaluate: Callable[[Floats, Deliver], None]
    ) -> None:
        known: list[tuple[int, bytes]] = []
        twins: dict[bytes, list[int]] = {}
        for row, point in enumerate(points):
            key = point.tobytes()
            if key in self._entries:
                self._entries.move_to_end(key)
                known.append((row, self._entries[key]))
            else:
                twins.setdefault(key, []).append(row)
        self._deliver(known, deliver)
        new = list(twins.items())

        def store(values: Values, rows: Rows) -> None:
            if values[1] is not None:
                self._inequality_count = values[1].shape[1]
            table = np.column_stack([part for part in values if part is not None])
            found = []
            for row, numbers in zip(rows.tolist(), table, strict=True):
                (key, places), entry = new[row], numbers.tobytes()
                self._remember(key, entry)
                found += [(place, entry) for place in places]
            self._deliver(found, deliver)

        if new:
            evaluate(points[[places[0] for _, places in new]], store)

    def _remember(self, key: bytes, entry: bytes) -> None:
        self._entries[key] = entry
        self._bytes += len(key) + len(entry) + _ENTRY_BYTES
        while self._bytes > CACHE_BYTES:
            self._bytes -= sum(map(len, self._entries.popitem(last=False))) + _ENTRY_BYTES

    def _deliver(self, found: list[tuple[int, bytes]], deliver: Deliver) -> None:
        # A skipped point has no constraint values, and so a shorter entry.
        for size in sorted({len(entry) for _, entry in found}):
            rows, entries = zip(*(pair for pair in found if len(pair[1]) == size), strict=True)
            table = np.frombuffer(b"".join(entries)).reshape(len(rows), -1)
            split = 1 + self._inequality_count
            g, h = (table[:, 1:split], table[:, split:]) if table.shape[1] > 1 else (None, None)
            deliver((table[:, 0], g, h), np.array(rows))
