"""Does the runs that the store lacks, and commits each as it finishes."""

import contextlib
import functools
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from diffolve.study import store
from diffolve.study.layout import Layout, to_json
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.job import Job, packed, perform
from diffolve.study.running.places import pool_at
from diffolve.study.statistics.sample import gather
from diffolve.study.store import Outcome, Store
from diffolve.study.variants import Variant
from diffolve.workers.pool import Pool

_POLL_SECONDS = 1.0
_WORKER_DIED = Outcome(error="the worker process died during this run, twice")


@contextlib.contextmanager
def run_plan(
    plan: Plan, folder: Path, where: int | str, *, retry_failed: bool, progress: bool
) -> Iterator[None]:
    """Run on `where` processes, or at that address. The folder stays locked within the block."""
    with store.writing(folder) as kept:
        layout, missing, _ = survey(plan, kept, retry_failed=retry_failed)
        if changes := _changes(kept.layout(), layout):
            warnings.warn(changes, stacklevel=4)
        with contextlib.ExitStack() as stack:
            # Each worker gets all problems once, as they may hold much data.
            cases = plan.cases if missing else []
            problems = {c.info.name: packed(c.problem, "problem", c.info.name) for c in cases}
            pool = stack.enter_context(pool_at(where, functools.partial(perform, problems)))
            # One death may come from outside, as when memory runs short. `DaskPool` has retried.
            runner = _Runner(plan, kept, pool, retry_failed, retry_deaths=isinstance(where, int))
            if progress and missing and sys.stderr:
                runner.advance = stack.enter_context(_progress_bar(len(missing)))
            layout, variants = plan.lay_out(runner.choose)
            kept.set_layout(layout)
            runner.complete(variants)
        yield


def survey(
    plan: Plan, kept: Store | None, *, retry_failed: bool
) -> tuple[Layout, list[Trial], int]:
    """The layout, the missing runs and the number of all. A path is guessed where runs lack."""
    stored = kept.keys(with_failed=not retry_failed) if kept else set()
    trials: list[Trial] = []

    def choose(candidates: Sequence[Variant]) -> int:
        trials.extend(plan.trials(candidates))
        known = all(trial.key in stored for trial in trials)
        return best_candidate(plan, kept, candidates) if kept and known else 0

    layout, variants = plan.lay_out(choose)
    trials.extend(plan.trials(variants))
    return layout, [trial for trial in trials if trial.key not in stored], len(trials)


def best_candidate(plan: Plan, kept: Store, candidates: Sequence[Variant]) -> int:
    problems, variants = [c.info for c in plan.cases], [v.info for v in candidates]
    sample = gather(kept, problems, variants, plan.seeds, plan.master_seed, plan.precision)
    return int(np.argmax(sample.standing.mean(axis=(0, 2))))


class _Runner:
    def __init__(
        self, plan: Plan, kept: Store, pool: Pool, retry_failed: bool, *, retry_deaths: bool
    ) -> None:
        self._plan, self._kept, self._pool, self._retry_deaths = plan, kept, pool, retry_deaths
        self._stored = kept.keys(with_failed=not retry_failed)
        self._methods: dict[Variant, bytes] = {}
        self.advance: Callable[[Outcome], None] = lambda outcome: None

    def choose(self, candidates: Sequence[Variant]) -> int:
        self.complete(candidates)
        return best_candidate(self._plan, self._kept, candidates)

    def complete(self, variants: Sequence[Variant]) -> None:
        missing = [trial for trial in self._plan.trials(variants) if trial.key not in self._stored]
        self._methods = {  # what cannot travel is refused before the first run
            variant: packed(variant.method, "variant", variant.info.name)
            for variant in {trial.variant for trial in missing}
        }
        waiting, left = deque(missing), len(missing)
        died: set[Trial] = set()
        ended: list[tuple[Trial, Outcome]] = []
        while left:
            try:
                while waiting and self._pool.offer(waiting[0], self._job(waiting[0])):
                    waiting.popleft()
            finally:  # after the offers, so that no worker waits for the disk
                for trial, outcome in ended:
                    self._record(trial, outcome)
                    self.advance(outcome)
            left -= len(ended)
            ended = []
            for reply in self._pool.collect(_POLL_SECONDS) if left else ():
                if reply.death and self._retry_deaths and reply.ticket not in died:
                    died.add(reply.ticket)
                    waiting.appendleft(reply.ticket)
                else:
                    ended.append((reply.ticket, _WORKER_DIED if reply.death else reply.value))

    def _seed(self, trial: Trial) -> int:
        return trial.variant.seed(trial.case.info.name, self._plan.master_seed, trial.replicate)

    def _job(self, trial: Trial) -> Job:
        return Job(
            problem=trial.case.info.name,
            method=self._methods[trial.variant],
            budget=trial.case.info.budget,
            seed=self._seed(trial),
            versions=trial.variant.info.versions | trial.case.versions,
            folder=self._plan.folder,
        )

    def _record(self, trial: Trial, outcome: Outcome) -> None:
        job, variant = self._job(trial), trial.variant.info
        self._kept.add(
            outcome,
            key=trial.key,
            problem=trial.case.info.name,
            variant=variant.name,
            replicate=trial.replicate,
            seed=job.seed,
            config=to_json(
                {"budget": job.budget, "seed": job.seed, "algorithm": variant.algorithm}
            ),
            versions=to_json(job.versions),
        )


def _changes(old: Layout | None, new: Layout) -> str | None:
    """Says which names now stand for something else than they did in the stored runs."""
    if old is None:
        return None
    found = []
    for what, cause, before, now in (
        ("problem", "objective, box, constraints or budget", old.problems, new.problems),
        ("variant", "config, code or package versions", old.variants, new.variants),
    ):
        identities = {each.name: each.identity for each in before}
        names = [e.name for e in now if identities.get(e.name, e.identity) != e.identity]
        if names and (what == "problem" or new.design != "path" or "base" in names):
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            found.append(f"the {cause} of {what} {names[0]!r}{others} changed")
    if not found:
        return None
    return (
        f"Since the last study here, {', and '.join(found)}. Their old runs are kept, but unused."
    )


@contextlib.contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[Outcome], None]]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("runs, {task.fields[failed]} failed,"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=24 * 3600,  # runs may be far apart, and differ in length
    )
    task = bar.add_task("", total=total, failed=0)

    def advance(outcome: Outcome) -> None:
        failed = bar.tasks[0].fields["failed"] + (outcome.error is not None)
        bar.update(task, advance=1, failed=failed)

    with bar:
        yield advance
        bar.update(task, total=bar.tasks[0].completed)  # a path may have needed fewer
