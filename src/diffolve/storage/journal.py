"""The steps that an `Optimizer` has taken since its checkpoint was last saved.

An id that the caller holds must mean the same point after a kill, and saving the whole run for each
would be slow. So each step that hands out ids is first appended to the checkpoint's file as a line
of JSON, with the steps before it. The search is deterministic, so a resumed run gets back to where
it was by taking those steps again. The next save replaces the file, and so ends its journal.
"""

import json
import zlib
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.space.values import Values
from diffolve.storage.classes import Classes
from diffolve.storage.codec import from_literal, literal

_MAX_BYTES = 60_000  # readers of a zip archive look for its end in the file's last 64 KiB


@attrs.frozen(eq=False)
class HandOut:
    """A call of `suggest(count)`, or of `ask()` if `count` is None."""

    count: int | None
    checksum: int
    """The `checksum_of` the points that the call gave."""


@attrs.frozen(eq=False)
class Telling:
    """A call of `tell`."""

    values: Values
    ids: Rows | None


Step = HandOut | Telling


def checksum_of(points: Floats) -> int:
    return zlib.crc32(points.tobytes())


class Journal:
    """Notes the steps of a run. While it has steps `to_replay`, noting one ticks that off."""

    def __init__(self, to_replay: Iterable[Step] = ()) -> None:
        self.to_replay = deque(to_replay)
        self._unwritten: list[Step] = []
        self._written_bytes = 0

    def note_hand_out(self, count: int | None, points: Floats) -> None:
        self._note(HandOut(count, checksum_of(points)))

    def note_telling(self, values: Values, ids: Rows | None) -> None:
        self._note(Telling(values, ids))

    def _note(self, step: Step) -> None:
        if self.to_replay:
            self.to_replay.popleft()
        else:
            self._unwritten.append(step)

    def append_to(self, checkpoint: Path) -> bool:
        """Write the steps that have been noted. False if the run must be saved in their place."""
        if not self._unwritten:
            return True
        text = text_of(self._unwritten)
        # Counted first, so that nothing more is appended after a write that failed halfway.
        size, self._written_bytes = self._written_bytes + len(text), _MAX_BYTES
        if size > _MAX_BYTES:
            return False
        try:
            with open(checkpoint, "r+b") as stream:
                stream.seek(0, 2)
                stream.write(text)
        except OSError:
            return False
        self._unwritten, self._written_bytes = [], size
        return True

    def clear(self) -> None:
        """Forget the steps so far, which the checkpoint now includes."""
        self._unwritten, self._written_bytes = [], 0


def text_of(steps: Iterable[Step]) -> bytes:
    return "".join(f"{json.dumps(_data(step))}\n" for step in steps).encode()


def steps_in(text: bytes) -> list[Step]:
    """The steps of a journal, without a last line that a kill has cut short."""
    return [_step(json.loads(line)) for line in text.split(b"\n")[:-1]]


def _data(step: Step) -> dict[str, Any]:
    if isinstance(step, HandOut):
        return {"count": step.count, "checksum": step.checksum}
    ids, values = None if step.ids is None else step.ids.tolist(), step.values
    if values.is_bare:  # the usual case, and ten times as quick
        return {"ids": ids, "f": values.f.tolist()}
    return {"ids": ids, "values": literal(attrs.asdict(values, recurse=False))}


def _step(data: dict[str, Any]) -> Step:
    if "checksum" in data:
        return HandOut(**data)
    ids = None if data["ids"] is None else np.array(data["ids"], np.intp)
    if "f" in data:
        return Telling(Values(np.array(data["f"], float)), ids)
    return Telling(Values(**from_literal(data["values"], Classes([]))), ids)
