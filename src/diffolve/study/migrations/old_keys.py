"""Finds the runs that diffolve 0.1.0 or 0.2.0 stored, whose keys can no longer be computed.

A run's seed follows from its problem's name, its resolved algorithm and its replicate, so the seed
and the budget find it. It is copied under its new key as a run that was never confirmed, and so
stays in use only if `running.repeats` can repeat it. The original is left as it is, and is not
looked at again once its copy was repeated, or a newer run has its seed.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from diffolve.study.cases import StudyProblem
from diffolve.study.layout import Layout, run_key
from diffolve.study.plan import Plan, Trial
from diffolve.study.store import NEVER_CONFIRMED, Store
from diffolve.study.variants import Variant

_RELEASES = ("0.1.0", "0.2.0")
_MOST_NAMED = 8
_IS_OLD = "key NOT IN (SELECT key FROM origins) AND key NOT LIKE '% %'"


class _OldRun(NamedTuple):
    key: str
    series: tuple[str | None, str]
    """The old identity of its problem, and its versions. Runs that differ in these never mix."""
    position: int
    """Higher for a run that was stored later."""


def has_old_keys(layout: Layout) -> bool:
    return layout.variants[0].versions.get("diffolve") in _RELEASES


class OldRuns:
    """The runs in a store that still have an old key."""

    def __init__(self, plan: Plan, kept: Store) -> None:
        self._plan, self._kept = plan, kept
        self._runs: dict[tuple[str, int, int], list[_OldRun]] = defaultdict(list)
        self._replicates: set[int] = set()
        self._met: set[str] = set()
        columns = "key, identity, versions, runs.rowid, problem, config, seed, replicate"
        query = f"SELECT {columns} FROM runs LEFT JOIN witnesses USING (key) WHERE {_IS_OLD}"
        for key, identity, versions, position, *run, replicate in kept.query(query):
            self._runs[_found_by(*run)].append(_OldRun(key, (identity, versions), position))
            self._replicates.add(replicate)
        query = """
            SELECT problem, config, seed FROM runs JOIN origins USING (key)
            WHERE confirmed != ? OR key LIKE '% %'"""
        newer = kept.query(query, NEVER_CONFIRMED) if self._runs else []
        self._superseded = {_found_by(*run) for run in newer}
        self._last_in_use = self._keys_in(kept.layout())

    def copy_to_new_keys(self, variants: Iterable[Variant]) -> bool:
        """Copy the old runs of these variants, and say whether there were any."""
        new = {v.info.identity: v for v in variants if v.info.identity not in self._met}
        self._met.update(new)
        copies = [
            (run.key, trial.columns())
            for variant in new.values()
            for case in self._plan.cases
            for trial, run in self._runs_of(case, variant)
        ]
        if copies:
            self._kept.copy(copies)
        return bool(copies)

    def note_on_unused(self) -> str | None:
        """Names the runs that the earlier release last used, and that have no copy in use now."""
        if not self._last_in_use:
            return None
        columns = "problem, variant, seed, seconds"
        query = f"SELECT {columns} FROM runs JOIN origins USING (key) WHERE key NOT LIKE '% %'"
        copied = {(problem, *rest) for problem, _, *rest in self._kept.query(query)}
        unused = Counter(
            f"{variant!r} on {problem!r}"
            for key, problem, variant, *rest in self._kept.query(f"SELECT key, {columns} FROM runs")
            if key in self._last_in_use and (problem, *rest) not in copied
        )
        if not unused:
            return None
        names = ", ".join([*unused][:_MOST_NAMED]) + " and more" * (len(unused) > _MOST_NAMED)
        return (
            f"{unused.total():,} runs that an earlier diffolve stored here are kept but unused, "
            f"since this study has no such run or does not repeat it: those of {names}."
        )

    def _runs_of(self, case: StudyProblem, variant: Variant) -> list[tuple[Trial, _OldRun]]:
        """One series of old runs. The store may hold several, from before and after an edit."""
        found: list[tuple[Trial, _OldRun]] = []
        for replicate in sorted(self._replicates):
            trial = self._plan.trial(case, variant, replicate)
            name = case.info.name, case.info.budget, trial.seed
            if name in self._runs and name in self._superseded:
                return []
            found += [(trial, run) for run in self._runs.get(name, ())]
        if in_use := [(trial, run) for trial, run in found if run.key in self._last_in_use]:
            return in_use
        # The candidates of a path or a tuning are in no layout.
        newest = max((run for _, run in found), key=lambda run: run.position, default=None)
        series = [(trial, run) for trial, run in found if newest and run.series == newest.series]
        is_of_one_code = len({trial.key for trial, _ in series}) == len(series)
        return series if is_of_one_code else []

    def _keys_in(self, layout: Layout | None) -> set[str]:
        if layout is None or not has_old_keys(layout):
            return set()
        return {
            run_key(problem, variant, layout.master_seed, replicate)
            for problem in layout.problems
            for variant in layout.variants
            for replicate in self._replicates
        }


def _found_by(problem: str, config: str, seed: int) -> tuple[str, int, int]:
    return problem, json.loads(config)["budget"], seed
