"""What every pool does: call one function on many arguments, elsewhere.

A pool is made for one function, which travels to each worker once. A job is one argument for it,
known to the caller by a ticket. Each job that was taken gets exactly one reply, unless the pool is
closed first. A pool starts nothing before its first job, and never blames a job for a fault that
is not its own: such a fault is either mended in silence, or raised.
"""

from typing import Any, Protocol

import attrs


@attrs.frozen
class Reply:
    ticket: Any
    value: Any = None
    """What the function returned. An exception in it keeps its type and its traceback's text."""
    death: Exception | None = None
    """In place of a value: `WorkerError` if the job killed its worker, or `TimeoutError`."""


class Pool(Protocol):
    @property
    def width(self) -> int:
        """How many jobs run at once."""

    def offer(self, ticket: Any, argument: Any) -> bool:
        """Start a job, or say that there is no room for it now. Then `collect`, and offer again."""

    def collect(self, patience: float) -> list[Reply]:
        """The jobs that have ended, after waiting at most so many seconds for one.

        Raises what the function raised, and `WorkerError` if the pool cannot go on.
        """

    def close(self) -> None:
        """Give up the jobs that are left, and end what the pool itself started."""
