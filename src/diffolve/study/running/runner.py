"""Does the runs of a study or a tuning that its store lacks, after checking those that it has.

The problems are recognized first, in `recognition`. Then a variant's stored runs are confirmed, in
`repeats`, before any of them is used or joined by a new one. New runs are committed as they end,
and `worker_check` compares some of their points with the caller's.
"""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from diffolve.errors import ConfigError
from diffolve.study import arguments, store
from diffolve.study.history import evaluations_at
from diffolve.study.layout import Layout, ProblemInfo, VariantInfo, run_key
from diffolve.study.migrations.old_keys import OldRuns, has_old_keys
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.notes import first_of, note
from diffolve.study.running.points import PointFinding
from diffolve.study.running.recognition import recognize
from diffolve.study.running.repeats import Repeats
from diffolve.study.running.study_pool import StudyPool, study_pool
from diffolve.study.running.worker_check import StudyWorkerCheck
from diffolve.study.store import RunRecord, Store
from diffolve.study.variants import Variant

_P = TypeVar("_P", bound=Plan)


@contextlib.contextmanager
def run_plan(
    plan: _P, folder: Path, where: int | str, *, retry_failed: bool, progress: bool, verify: bool
) -> Iterator[_P]:
    """Do the runs that the folder lacks, and keep the folder locked within the block.

    The block gets the plan as it was run, with the identities under which its problems are stored.
    `where` is a number of local processes, or the address of a Dask scheduler.
    """
    if plan.digests() != plan.made_from:
        raise ConfigError(
            "the code or data of this study or tuning changed after it was made; make it again"
        )
    arguments.require(*arguments.FOR_REPORTS)
    with store.writing(folder) as kept:
        with study_pool(plan, where) as pool:
            recognized = _run(plan, kept, pool, retry_failed, progress, verify)
        yield cast(_P, recognized)


def _run(
    plan: Plan, kept: Store, pool: StudyPool, retry_failed: bool, progress: bool, verify: bool
) -> Plan:
    recognized, findings = recognize(plan, kept, pool.ask if verify else None)
    _Runner(recognized, kept, pool, findings, retry_failed, verify).run(progress)
    if any(finding.failure for finding in findings.values()):
        # The outage may have ended meanwhile, so that new runs have joined the unchecked ones.
        before, (recognized, findings) = recognized, recognize(plan, kept, pool.ask)
        if [case.info for case in recognized.cases] != [case.info for case in before.cases]:
            _Runner(recognized, kept, pool, findings, False, verify).run(progress)
    if unchecked := {name: found.failure for name, found in findings.items() if found.failure}:
        name, failure = next(iter(unchecked.items()))
        note(
            f"The stored runs of problem {first_of(unchecked)} are used unchecked, "
            f"since {name!r} fails at their points now: {failure}"
        )
    return recognized


class Survey(NamedTuple):
    """What a plan asks of a store. Where a path or a tuning lacks runs, its course is guessed."""

    layout: Layout
    variants: list[Variant]
    """The variants of all runs, with a path's or a tuning's candidates."""
    missing: list[Trial]
    total: int


def survey(plan: Plan, kept: Store, old: OldRuns, *, retry_failed: bool) -> Survey:
    """Go through the plan without doing any run. On the way, old runs get their new keys."""
    stored = kept.keys(with_failed=not retry_failed)
    wanted: dict[str, Variant] = {}
    missing: dict[str, Trial] = {}

    def obtain(trials: Sequence[Trial]) -> Store | None:
        if old.copy_to_new_keys(trial.variant for trial in trials):
            stored.update(kept.keys(with_failed=not retry_failed))
        wanted.update((trial.key, trial.variant) for trial in trials)
        missing.update((trial.key, trial) for trial in trials if trial.key not in stored)
        return None if missing else kept

    layout, variants = plan.lay_out(obtain)
    obtain([*plan.trials(variants)])
    _refuse_runs_without_snapshots(layout, kept)
    distinct = {variant.info.identity: variant for variant in wanted.values()}
    return Survey(layout, [*distinct.values()], [*missing.values()], len(wanted))


def _refuse_runs_without_snapshots(layout: Layout, kept: Store) -> None:
    """Refuse `errors_at` if a stored run cannot give its error exactly at one of those shares."""
    problems = [problem for problem in layout.problems if problem.errors_at]
    for problem, variant, r in itertools.product(problems, layout.variants, range(layout.seeds)):
        if not (found := kept.find(run_key(problem, variant, layout.master_seed, r + 1))):
            continue
        for share in problem.errors_at:
            if found[1].value_after(evaluations_at(share, problem.budget), 0) is None:
                raise ConfigError(
                    f"errors_at: the stored runs of {variant.name!r} on {problem.name!r} did not "
                    f"note their error at {share:g} of the budget. Leave that share out, or use a "
                    "new folder. Since version 0.3.0, every run notes 0.01, 0.02, 0.03 and each "
                    "multiple of 0.05"
                )


class _Runner:
    def __init__(
        self,
        plan: Plan,
        kept: Store,
        pool: StudyPool,
        findings: dict[str, PointFinding],
        retry_failed: bool,
        verify: bool,
    ) -> None:
        self._plan, self._kept, self._pool = plan, kept, pool
        self._retry_failed, self._verify = retry_failed, verify
        self._old_runs, self._repeats = OldRuns(plan, kept), Repeats(plan, kept, findings)
        self._worker_check = StudyWorkerCheck(plan, kept, pool)
        self._done: set[str] = set()
        self._advance: Callable[[int, int], None] = lambda done, failed: None

    def run(self, progress: bool) -> None:
        plan, kept, found = self._plan, self._kept, self._survey()
        for change in _changes(kept.layout(), found.layout):
            note(change)
        self._confirm(found.variants)
        with contextlib.ExitStack() as stack:
            if progress and sys.stderr and (missing := self._survey().missing):
                from diffolve.run.progress import StudyProgress

                self._advance = stack.enter_context(StudyProgress(len(missing))).advance
            layout, variants = plan.lay_out(self._complete)
            self._confirm(variants)
            if unused := self._old_runs.note_on_unused():
                note(unused)
            _refuse_runs_without_snapshots(layout, kept)  # those that have come back into use
            kept.set_layout(layout)
            self._complete([*plan.trials(variants)])
        if self._verify:
            self._worker_check.check_answers()

    def _survey(self) -> Survey:
        return survey(self._plan, self._kept, self._old_runs, retry_failed=self._retry_failed)

    def _confirm(self, variants: Sequence[Variant]) -> None:
        self._old_runs.copy_to_new_keys(variants)
        self._repeats.confirm(variants, self._pool if self._verify else None)

    def _complete(self, trials: Sequence[Trial]) -> Store:
        """Do those of these runs that the store lacks."""
        self._confirm([trial.variant for trial in trials])
        stored = self._kept.keys(with_failed=not self._retry_failed) | self._done
        missing = [trial for trial in trials if trial.key not in stored]
        self._pool.pack([trial.variant for trial in missing])  # refuses before the first run
        if self._verify:
            self._pool.do(self._worker_check.first_runs(missing), self._commit)
            self._worker_check.check_early_points()
        self._pool.do([trial for trial in missing if trial.key not in self._done], self._commit)
        return self._kept

    def _commit(self, records: dict[Trial, RunRecord]) -> None:
        self._kept.add((trial.columns(), record) for trial, record in records.items())
        self._done.update(trial.key for trial in records)
        self._worker_check.add(records)
        self._advance(len(records), sum(record.error is not None for record in records.values()))


def _changes(old: Layout | None, new: Layout) -> Iterator[str]:
    """Notes on the names that stand for something else now than in the stored layout."""
    if old is None or has_old_keys(old):
        return
    found = []
    ran = [each for each in new.variants if not each.published]
    steps = {each.name for each in new.variants[1:] if each.levels}
    for what, cause, before, now in (
        (
            "problem",
            "objective, data, box, constraints, measure or budget",
            old.problems,
            new.problems,
        ),
        ("variant", "config or code", old.variants, ran),
    ):
        names = _changed(before, now)
        if names and (what == "problem" or new.design != "path" or set(names) - steps):
            found.append(f"the {cause} of {what} {first_of(names)} changed")
    if found:
        yield (
            f"Since the last study here, {', and '.join(found)}. Their old runs are kept, but "
            "unused."
        )
    if names := _changed(old.variants, [each for each in new.variants if each.published]):
        yield f"Since the last study here, the published results of {first_of(names)} changed."


def _changed(
    before: Sequence[ProblemInfo | VariantInfo], now: Sequence[ProblemInfo | VariantInfo]
) -> list[str]:
    identities = {each.name: each.identity for each in before}
    return [each.name for each in now if identities.get(each.name, each.identity) != each.identity]
