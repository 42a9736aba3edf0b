"""A job is a few points for one worker, and a report is what comes of it."""

import enum
import pickle
import time
import traceback
from typing import Protocol

import attrs

from diffolve.authoring.arrays import Floats, Rows
from diffolve.evaluation.failures import Raised
from diffolve.space.task import Task, Values

JOB_SECONDS = 0.05
"""The work in a job that travels to a worker."""


class Blame(enum.Enum):
    """Where the cause of a report's error lies."""

    RUN = enum.auto()
    """With no point in particular, so it cannot be skipped."""
    POINT = enum.auto()
    """With the first point that has no value."""
    JOB = enum.auto()
    """With one of the job's points."""
    WORKER = enum.auto()
    """With one of the job's points, or with another job on the same worker."""


@attrs.frozen
class Report:
    values: Values | None = None
    """For the job's first points. A job ends at an error, or when its time is up."""
    seconds: float = 0.0
    error: BaseException | None = None
    blame: Blame = Blame.RUN


class Pool(Protocol):
    """A place to run jobs, which are known by their rows in the batch."""

    job_seconds: float
    """The work in one job: enough to hide its overhead, and little to lose."""

    @property
    def width(self) -> int:
        """How many jobs run at once."""

    def offer(self, rows: Rows, points: Floats) -> bool:
        """Start a job, or say that there is no room for it now."""

    def collect(self, patience: float) -> list[tuple[Rows, Report]]:
        """The jobs that have ended, after waiting at most so many seconds for one."""

    def close(self) -> None:
        """Give up the jobs that are left, and end what the pool itself started."""


def run_job(task: Task, points: Floats, seconds: float) -> Report:
    """Evaluate points until `seconds` have passed. Any exception goes into the report."""
    found: list[float] = []
    raw: list[list[Floats]] = []
    values, error, blame = None, None, Blame.RUN
    start = time.monotonic()
    try:
        if task.vectorized:
            values = task.at_batch(points)
        else:
            task.at_each(points, found, raw, start + seconds)
    except Raised as marked:
        error, blame = marked.__cause__, Blame.JOB if task.vectorized else Blame.POINT
    except BaseException as other:
        error = other
    if found:
        values = task.gathered(found, raw)
    return Report(values, time.monotonic() - start, error, blame)


class RemoteTraceback(Exception):
    """Shows where on a worker an exception came from."""


@attrs.frozen
class Mailed:
    """A report on its way back from another process."""

    report: Report
    error: bytes = b""
    trace: str = ""

    @classmethod
    def of(cls, report: Report) -> "Mailed":
        from diffolve.evaluation.shipping import pack_error

        if report.error is None:
            return cls(report)
        trace = "".join(traceback.format_exception(report.error))
        return cls(attrs.evolve(report, error=None), pack_error(report.error), trace)

    def received(self) -> Report:
        if not self.error:
            return self.report
        try:
            error = pickle.loads(self.error)
        except Exception:  # its class exists only on the worker
            error = RuntimeError(self.trace.splitlines()[-1])
        object.__setattr__(error, "__cause__", RemoteTraceback(f"\n{self.trace}"))
        return attrs.evolve(self.report, error=error)
