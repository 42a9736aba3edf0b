"""Does the runs that the store lacks, and commits each within half a second of its end.

A commit waits for the disk for longer than a short run takes, so such runs share one. Stored runs
are checked against their problems before any is used, on a pool that is otherwise idle.
"""

import contextlib
import functools
import math
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from diffolve.errors import ConfigError, WorkerError
from diffolve.study import arguments, store
from diffolve.study.cases import StudyProblem
from diffolve.study.layout import Layout
from diffolve.study.plan import Plan, Trial
from diffolve.study.running import migration
from diffolve.study.running.job import Order, RunRequest, packed, perform, pool_at
from diffolve.study.running.recognition import Ask, Check, Verdict, check_alone, recognize
from diffolve.study.store import RunRecord, Store
from diffolve.study.variants import Variant
from diffolve.workers.pool import Pool, Reply

_P = TypeVar("_P", bound=Plan)
_POLL_SECONDS = 0.25
_WORKER_DIED = RunRecord(error="the worker process died during this run, twice")


@contextlib.contextmanager
def run_plan(
    plan: _P,
    folder: Path,
    workers: int | None,
    scheduler: str | None,
    retry_failed: bool,
    progress: bool,
) -> Iterator[_P]:
    """Do the runs that the folder lacks. It stays locked within the block.

    It gives the plan as it was run, with the identities under which its problems are stored.
    """
    where = arguments.place(workers, scheduler)
    if plan.digests() != plan.made_from:
        raise ConfigError(
            "the code or data of this study or tuning changed after it was made; make it again"
        )
    arguments.require(*arguments.FOR_REPORTS)
    # Each worker gets all problems once, as they may hold much data.
    problems = {c.info.name: packed(c.problem, "problem", c.info.name) for c in plan.cases}
    with store.writing(folder) as kept:
        plan = cast(_P, migration.with_stored_defaults(plan, kept))
        with pool_at(where, functools.partial(perform, problems)) as pool:
            ask = functools.partial(_ask_alone, pool, plan.folder)
            recognized, unchecked = recognize(plan, kept, ask)
            _Runner(recognized, kept, pool, where, retry_failed).run(ask, progress)
            if unchecked:  # the outage may have ended, and new runs have joined the stored ones
                again, unchecked = recognize(plan, kept, ask)
                if [c.info for c in again.cases] != [c.info for c in recognized.cases]:
                    _Runner(again, kept, pool, where, False).run(ask, progress)
                    recognized = again
        if unchecked:
            name, failure = next(iter(unchecked.items()))
            warnings.warn(
                f"The stored runs of problem {_first_of([*unchecked])} are used unchecked, "
                f"since {name!r} fails at their points now: {failure}",
                stacklevel=4,
            )
        yield cast(_P, recognized)


def _ask_alone(pool: Pool, folder: Path, case: StudyProblem, check: Check) -> Verdict:
    (reply,) = _replies(pool, [Order(case.info.name, case.versions, folder, check)])
    return Verdict(failure="the worker process died") if reply.death else reply.value


def _replies(pool: Pool, orders: list[Order]) -> list[Reply]:
    """On an idle pool, so that nothing else disturbs the evaluations."""
    replies: list[Reply] = []
    for order in orders:
        while not pool.offer(order, order):
            replies += pool.collect(_POLL_SECONDS)
    while len(replies) < len(orders):
        replies += pool.collect(_POLL_SECONDS)
    return replies


def survey(
    plan: Plan, kept: Store | None, *, retry_failed: bool
) -> tuple[Layout, list[Trial], int]:
    """The layout, the missing runs and the number of all. A path is guessed where runs lack."""
    stored = kept.keys(with_failed=not retry_failed) if kept else set()
    wanted: set[str] = set()
    missing: dict[str, Trial] = {}

    def obtain(trials: Sequence[Trial]) -> Store | None:
        wanted.update(trial.key for trial in trials)
        missing.update((trial.key, trial) for trial in trials if trial.key not in stored)
        return None if missing else kept

    layout, variants = plan.lay_out(obtain)
    obtain([*plan.trials(variants)])
    return layout, [*missing.values()], len(wanted)


class _Runner:
    def __init__(
        self, plan: Plan, kept: Store, pool: Pool, where: int | str, retry_failed: bool
    ) -> None:
        self._plan, self._kept, self._pool, self._retry_failed = plan, kept, pool, retry_failed
        # One death may come from outside, as when memory runs short. `DaskPool` has retried.
        self._retry_deaths, self._parallel = isinstance(where, int), where != 1
        self._stored: set[str] = set()
        self._methods: dict[Variant, bytes] = {}
        self._done: dict[StudyProblem, list[str]] = {}
        self._failed: dict[StudyProblem, dict[Trial, int]] = {}
        self._advance: Callable[[int, int], None] = lambda done, failed: None

    def run(self, ask: Ask, progress: bool) -> None:
        plan, kept = self._plan, self._kept
        adoption = migration.Adoption(plan, kept, ask)
        while True:  # each step of a path shows only when the one before it is stored
            layout, missing, _ = survey(plan, kept, retry_failed=self._retry_failed)
            if not adoption.adopt(missing):
                break
        for note in filter(None, [adoption.note(), _changes(kept.layout(), layout)]):
            warnings.warn(note, stacklevel=5)
        self._stored = kept.keys(with_failed=not self._retry_failed)
        with contextlib.ExitStack() as stack:
            if progress and missing and sys.stderr:
                from diffolve.run.progress import StudyProgress

                self._advance = stack.enter_context(StudyProgress(len(missing))).advance
            layout, variants = plan.lay_out(self.complete)
            kept.set_layout(layout)
            self.complete([*plan.trials(variants)])
        self._refuse_disturbed_runs(ask)

    def _refuse_disturbed_runs(self, ask: Ask) -> None:
        suspects = self._done if self._parallel else {}
        found = check_alone(suspects, self._kept, ask)
        doubted = [key for case in found for key in suspects[case]]
        causes = {case: f"evaluated alone, this looks like {what}" for case, what in found.items()}
        for case in suspects if not found else ():
            if self._fail_only_in_company(failed := self._failed.get(case, {})):
                doubted += [trial.key for trial in failed]
                causes[case] = "they fail side by side, but not alone"
        if causes:
            self._kept.set_aside(doubted)
            raise WorkerError(
                f"{len(doubted):,} runs of problem {_first_of([c.info.name for c in causes])} "
                f"cannot be trusted, and are set aside: {next(iter(causes.values()))}. Most "
                "likely, runs that take place at the same time share a scratch file or other "
                "state. Give each its own, such as a temporary folder, or use one worker."
            )

    def _fail_only_in_company(self, failed: dict[Trial, int]) -> bool:
        """If runs fail within a tenth of their budget, one cannot get to its end by luck."""
        if len(failed) < 2 or 10 * np.median([*failed.values()]) > [*failed][0].case.info.budget:
            return False
        pair = _replies(self._pool, [self._order(trial) for trial in [*failed][:2]])
        again = [reply.ticket for reply in pair if reply.value and reply.value.error][:1]
        return any(each.value and not each.value.error for each in _replies(self._pool, again))

    def complete(self, trials: Sequence[Trial]) -> Store:
        missing = [trial for trial in trials if trial.key not in self._stored]
        self._stored.update(trial.key for trial in missing)
        self._methods |= {  # what cannot travel is refused before the first run
            variant: packed(variant.method, "variant", variant.info.name)
            for variant in {trial.variant for trial in missing} - self._methods.keys()
        }
        waiting, left, committed = deque(missing), len(missing), -math.inf
        died: set[Trial] = set()
        ended: list[tuple[Trial, RunRecord]] = []
        try:
            while left:
                while waiting and self._pool.offer(waiting[0], self._order(waiting[0])):
                    waiting.popleft()
                # After the offers, so that no worker waits for the disk.
                if ended and time.monotonic() - committed >= _POLL_SECONDS:
                    self._record(ended)
                    ended, committed = [], time.monotonic()
                for reply in self._pool.collect(_POLL_SECONDS):
                    if reply.death and self._retry_deaths and reply.ticket not in died:
                        died.add(reply.ticket)
                        waiting.appendleft(reply.ticket)
                    else:
                        ended.append((reply.ticket, _WORKER_DIED if reply.death else reply.value))
                        left -= 1
        finally:
            if ended:
                self._record(ended)
        return self._kept

    def _order(self, trial: Trial) -> Order:
        job = RunRequest(
            method=self._methods[trial.variant],
            budget=trial.case.info.budget,
            seed=self._plan.seed(trial),
        )
        return Order(trial.case.info.name, trial.versions, self._plan.folder, job)

    def _record(self, ended: list[tuple[Trial, RunRecord]]) -> None:
        self._kept.add((self._plan.columns(trial), outcome) for trial, outcome in ended)
        for trial, outcome in ended:
            self._done.setdefault(trial.case, []).append(trial.key)
            if outcome.error and not isinstance(trial.variant.method, str):  # baselines lack nfev
                self._failed.setdefault(trial.case, {})[trial] = outcome.nfev
        self._advance(len(ended), sum(outcome.error is not None for _, outcome in ended))


def _first_of(names: list[str]) -> str:
    return repr(names[0]) + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def _changes(old: Layout | None, new: Layout) -> str | None:
    """Says which names now stand for something else than they did in the stored runs."""
    if old is None or migration.is_old(old):
        return None
    found = []
    for what, cause, before, now in (
        ("problem", "objective, data, box, constraints or budget", old.problems, new.problems),
        ("variant", "config, code or package versions", old.variants, new.variants),
    ):
        identities = {each.name: each.identity for each in before}
        names = [e.name for e in now if identities.get(e.name, e.identity) != e.identity]
        if names and (what == "problem" or new.design != "path" or "base" in names):
            found.append(f"the {cause} of {what} {_first_of(names)} changed")
    if not found:
        return None
    return (
        f"Since the last study here, {', and '.join(found)}. Their old runs are kept, but unused."
    )
