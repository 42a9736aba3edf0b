"""What every pool does: call one function on many arguments, elsewhere.

A pool is made for one function, which travels to each worker once. A job is one argument for it,
known to the caller by a ticket. Each job that was taken gets exactly one reply, unless the pool is
closed first. A pool starts nothing before its first job. It never blames a job for a fault of a
worker or a cluster: it either recovers from such a fault, or raises it.
"""

from typing import Any, Protocol

import attrs


@attrs.frozen
class Reply:
    """How one job ended."""

    ticket: Any
    value: Any = None
    """What the function returned. An exception in it keeps its type and its traceback's text."""
    death: Exception | None = None
    """Why there is no value: `WorkerError` if the job killed its worker, or `TimeoutError`."""


class Pool(Protocol):
    @property
    def width(self) -> int:
        """How many jobs run at once."""

    def offer(self, ticket: Any, argument: Any) -> bool:
        """Start a job and return True. If the pool is full, return False: `collect`, and retry."""

    def collect(self, patience: float) -> list[Reply]:
        """Return the replies of the jobs that have ended. Waits up to `patience` seconds for one.

        Raises what the function raised, and `WorkerError` if the pool cannot go on.
        """

    def close(self) -> None:
        """Abandon the remaining jobs, and end the processes that the pool itself started."""
