"""`cache=True`: a point that was evaluated lately, or is under way, is not evaluated again."""

import sys
from collections import OrderedDict

import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.space.values import Values, stacked

CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 250  # what Python spends on an entry besides its numbers
_DETAILS_BYTES = 600
_Entry = tuple[float, Values | None, int]
"""A point's value, its `Values` unless those are bare, and its size in bytes."""
_Hit = tuple[int, _Entry]


class Cache:
    """The values of recent points. When it is full, it forgets those unused for the longest."""

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, _Entry] = OrderedDict()
        self._bytes = 0
        self._keys: dict[int, bytes] = {}
        self._twins: dict[bytes, list[int]] = {}
        """For each point under way, the ids of those that wait for the same values."""

    def split(self, ids: Rows, points: Floats) -> tuple[list[int], list[tuple[Values, Rows]]]:
        """The rows that need evaluating, and the values of those that are remembered."""
        new, hits = [], []
        for row, (id, point) in enumerate(zip(ids.tolist(), points, strict=True)):
            key = point.tobytes()
            if key in self._entries:
                self._entries.move_to_end(key)
                hits.append((id, self._entries[key]))
            elif key in self._twins:
                self._twins[key].append(id)
            else:
                self._keys[id], self._twins[key] = key, []
                new.append(row)
        return new, _grouped(hits)

    def store(self, values: Values, ids: Rows) -> list[tuple[Values, Rows]]:
        """Remember new values, and give those of the points that waited for them."""
        hits: list[_Hit] = []
        for row, id in enumerate(ids.tolist()):
            key, own = self._keys.pop(id), None
            size = len(key) + _ENTRY_BYTES
            if values.failure or not values.is_bare:
                own = values.take(np.array([row]))
                size += _DETAILS_BYTES + _size([own.objectives, own.constraints, own.outputs])
                size += _size(own.residuals)
            entry = self._entries[key] = values.f.item(row), own, size
            hits += [(twin, entry) for twin in self._twins.pop(key)]
            self._bytes += size
            while self._bytes > CACHE_BYTES:
                self._bytes -= self._entries.popitem(last=False)[1][2]
        return _grouped(hits)


def _grouped(hits: list[_Hit]) -> list[tuple[Values, Rows]]:
    """The remembered values in as few pieces as can be, since each piece costs a `tell`."""
    groups: dict[object, list[tuple[int, float, Values | None]]] = {}
    for id, (value, own, _) in hits:
        groups.setdefault(own and (own.names, own.failure), []).append((id, value, own))
    pieces: list[tuple[Values, Rows]] = []
    for members in groups.values():
        ids, f, rows = zip(*members, strict=True)
        values = stacked(rows).having(failure=rows[0].failure) if rows[0] else Values(np.array(f))
        pieces.append((values, np.array(ids)))
    return pieces


def _size(data: object) -> int:
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return sys.getsizeof(data) + sum(map(_size, items))
