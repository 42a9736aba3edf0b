"""Whether stored runs belong to a variant as it is now: one of them is done again, and compared.

One repeat vouches for a group of runs, which were all last confirmed under the same versions. If
those are not today's, a group is the runs of one variant on one problem. Otherwise only a variant
with a part from outside diffolve has a group, of all its runs, since what such a part holds may
change at any time. So may what a measure holds, and with one, every variant has such a group. A run
joins a group only in a start that has confirmed the group.
"""

import enum
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from diffolve.errors import ConfigError
from diffolve.study.cases import StudyProblem
from diffolve.study.plan import Plan, Trial, confirmation
from diffolve.study.running.notes import first_of, note
from diffolve.study.running.points import PointFinding
from diffolve.study.running.same_run import differ_despite_noise, is_same_run
from diffolve.study.running.study_pool import StudyPool
from diffolve.study.store import NEVER_CONFIRMED, RunRecord, Store, StoredRun
from diffolve.study.variants import Variant


class _RepeatFinding(enum.Enum):
    REPEATS = enum.auto()
    DIFFERS = enum.auto()
    UNREPEATABLE = enum.auto()
    """Two new runs from the seed differ from each other too, so nothing follows."""


@attrs.frozen(eq=False)
class RunGroup:
    """Stored runs of one variant, and the one among them that is repeated for all."""

    variant: Variant
    runs: list[StoredRun]
    sample: StoredRun
    case: StudyProblem
    """The problem of `sample`."""

    @property
    def is_migrated(self) -> bool:
        """True for runs of an earlier release, which nothing but a repeat ties to this study."""
        return self.sample.confirmed == NEVER_CONFIRMED

    def are_same(self, one: RunRecord, other: RunRecord) -> bool:
        return is_same_run(one, other, self.case.info.maximize)


class Repeats:
    """Confirms the stored runs of each variant once, when the study first meets that variant."""

    def __init__(self, plan: Plan, kept: Store, findings: dict[str, PointFinding]) -> None:
        self._kept = kept
        self._cases = {case.info.identity: case for case in plan.cases}
        self._findings = {c: findings.get(c.info.name, PointFinding()) for c in plan.cases}
        self._has_measure = any(case.info.measure for case in plan.cases)
        self._met: set[str] = set()
        self._set_aside = kept.keys_set_aside()

    def confirm(self, variants: Iterable[Variant], pool: StudyPool | None) -> None:
        """Set aside those stored runs that do not repeat. Without a pool, none is repeated."""
        new = {v.info.identity: v for v in variants if v.info.identity not in self._met}
        self._met.update(new)
        groups = self.groups(new.values())
        if not pool and any(group.is_migrated for group in groups):
            raise ConfigError(
                "only a repeat can tell whether the runs that an earlier diffolve stored here are "
                "this study's. Run it once without --no-verify or verify=False, or use another "
                "folder."
            )
        vouched = {run.key for group in groups for run in group.runs if pool}
        for variant in new.values():
            if self._may_change(variant):  # new runs must not join a group that went unchecked
                runs = self._kept.runs_of_variant(variant.info.identity)
                self._kept.split_off([run.key for run in runs if run.key not in vouched])
        while pool and groups:
            groups = self.groups(self._repeat(groups, pool), only_outdated=True)

    def groups(self, variants: Iterable[Variant], *, only_outdated: bool = False) -> list[RunGroup]:
        """The groups of these variants' stored runs, for each of which one run is repeated."""
        members = defaultdict[tuple[Variant, str, str], list[StoredRun]](list)
        for variant in variants:
            for run in self._kept.runs_of_variant(variant.info.identity):
                if not self._is_current(variant, run):
                    members[variant, run.problem, run.confirmed].append(run)
                elif self._may_change(variant) and not only_outdated:
                    members[variant, "any problem", "today's versions"].append(run)
        return [
            RunGroup(variant, runs, sample, self._cases[sample.problem])
            for (variant, _, _), runs in members.items()
            if (sample := min(filter(self._can_repeat, runs), key=self._preference, default=None))
        ]

    def _may_change(self, variant: Variant) -> bool:
        return variant.has_outside_parts or self._has_measure

    def _is_current(self, variant: Variant, run: StoredRun) -> bool:
        """Whether a run was confirmed under today's versions. Other studies' problems add none."""
        case = self._cases.get(run.problem)
        versions = variant.versions_on(case) if case else variant.info.versions
        return run.confirmed == confirmation(versions)

    def _can_repeat(self, run: StoredRun) -> bool:
        """Whether a run's problem is in this study and, unless the run is migrated, works now."""
        if not (case := self._cases.get(run.problem)):
            return False
        return run.confirmed == NEVER_CONFIRMED or not self._findings[case].failure

    def _preference(self, run: StoredRun) -> tuple[float, ...]:
        """Lowest for a run that can be repeated, gives the most parts a turn, and is quick."""
        case = self._cases[run.problem]
        is_noisy, is_constrained = self._findings[case].varies, bool(case.problem.constraints)
        # Only a run that was set aside before can show that its change was undone.
        predecessors = len(self._set_aside.get(run.key, ()))
        reach = not case.info.measure, not is_constrained, -run.nfev
        return run.failed, is_noisy, *reach, -predecessors, run.seconds

    def _repeat(self, groups: list[RunGroup], pool: StudyPool) -> set[Variant]:
        """Keep or set aside each group, and give the variants that got earlier runs back."""
        logging.getLogger("diffolve").warning(
            "Repeating %d of the stored runs, to see whether they still hold.", len(groups)
        )
        outcomes, fresh = self._outcomes(groups, pool)
        _refuse_outage([group for group in groups if group.is_migrated], fresh)
        changed = {group.variant for group in groups if outcomes[group] is _RepeatFinding.DIFFERS}
        kept, rejected = list[RunGroup](), list[RunGroup]()
        for group in groups:
            is_suspect = group.is_migrated or group.variant in changed
            holds = outcomes[group] is _RepeatFinding.REPEATS or not is_suspect
            (kept if holds else rejected).append(group)
        with self._kept.transaction():
            for group in kept:
                self._note_confirmed(group, group.runs)
                if outcomes[group] is _RepeatFinding.REPEATS and not group.sample.has_witnesses:
                    self._kept.set_witnesses(
                        group.sample.key, group.sample.problem, fresh[group].witnesses
                    )
            for group in rejected:
                self._kept.set_aside([run.key for run in group.runs])
            restored = {group.variant for group in rejected if self._restore(group, fresh[group])}
        if differing := [group for group in rejected if not group.is_migrated]:
            count = sum(len(group.runs) for group in differing)
            note(
                f"{count:,} stored runs of {_named(differing)} are set aside, since a repeat gave "
                "another result: a part, rival or measure, a value that it uses or a package has "
                "changed. They are kept, but unused."
            )
        if unknown := [group for group in kept if outcomes[group] is _RepeatFinding.UNREPEATABLE]:
            note(
                f"The stored runs of {_named(unknown)} are used unchecked, since the same seed "
                "gives another run each time. If you changed a value that your code uses, "
                "run the study in a new folder."
            )
        return restored

    def _outcomes(
        self, groups: list[RunGroup], pool: StudyPool
    ) -> tuple[dict[RunGroup, _RepeatFinding], dict[RunGroup, RunRecord]]:
        """The outcome and the latest repeat of each group. One that differs is done once more."""

        def repeat(some: list[RunGroup]) -> dict[RunGroup, RunRecord]:
            runs = [
                Trial(g.sample.key, g.case, g.variant, g.sample.replicate, g.sample.seed)
                for g in some
            ]
            return dict(zip(some, pool.records(runs), strict=True))

        first = repeat(groups)
        stored = {group: self._record(group.sample.key) for group in groups}
        second = repeat([g for g in groups if not g.are_same(stored[g], first[g])])
        outcomes = dict.fromkeys(groups, _RepeatFinding.REPEATS)
        for group, again in second.items():
            if not group.are_same(stored[group], again):
                differs = group.are_same(first[group], again) or differ_despite_noise(
                    stored[group], first[group], again
                )
                outcomes[group] = _RepeatFinding.DIFFERS if differs else _RepeatFinding.UNREPEATABLE
        return outcomes, first | second

    def _record(self, key: str) -> RunRecord:
        found = self._kept.find(key)
        assert found is not None
        return attrs.evolve(found[1], witnesses=self._kept.witnesses(key))

    def _restore(self, group: RunGroup, fresh: RunRecord) -> bool:
        """Take back runs that were set aside, if the repeat shows that their change was undone."""
        for key in self._set_aside.get(group.sample.key, ()):
            if not fresh.failed and group.are_same(self._record(key), fresh):
                restored = self._kept.restore(key)
                runs = self._kept.runs_of_variant(group.variant.info.identity)
                self._note_confirmed(group, [run for run in runs if run.key in restored])
                return True
        return False

    def _note_confirmed(self, group: RunGroup, runs: list[StoredRun]) -> None:
        keys = [run.key for run in runs if run.problem == group.sample.problem]
        self._kept.set_confirmed(keys, confirmation(group.variant.versions_on(group.case)))


def _refuse_outage(migrated: Sequence[RunGroup], fresh: dict[RunGroup, RunRecord]) -> None:
    """An earlier release's runs must not be given up only because their problem is down."""
    succeeded = [group for group in migrated if not group.sample.failed]
    working = {group.case for group in succeeded if not fresh[group].failed}
    for group in succeeded:
        if group.case not in working:
            cause = (fresh[group].error or "it gives no value").partition("\n")[0]
            raise ConfigError(
                f"the runs that an earlier diffolve stored for problem {group.case.info.name!r} "
                f"cannot be checked, since they fail now: {cause}. They are kept. Run the study "
                "again when the problem works, or use another folder."
            )


def _named(groups: Sequence[RunGroup]) -> str:
    return f"variant {first_of(group.variant.info.name for group in groups)}"
