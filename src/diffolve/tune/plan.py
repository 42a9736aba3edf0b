"""The runs that a tuning asks the study's runner for: the search, the test, and the path.

Nothing is stored but runs. To resume, all is decided again from the start, and each decision
reads only the runs that were asked for before it, whatever else the store holds.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.errors import ConfigError
from diffolve.study.cases import StudyProblem
from diffolve.study.designs import Design
from diffolve.study.layout import Contrast, Layout
from diffolve.study.path import Route, differences
from diffolve.study.plan import Obtain, Plan, Trial
from diffolve.study.statistics import anytime, comparisons
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.sample import StudySample, gather, gather_all
from diffolve.study.variants import Validator, Variant, VariantMaker
from diffolve.tune.search import Placing, Racing, mean_ranks
from diffolve.tune.space import AlgorithmSpace, Candidate

_BLOCKS_FOR_A_STEP = 20


@attrs.define(eq=False, kw_only=True)
class Decisions:
    """All that a tuning has decided from its runs."""

    search: Racing
    final: list[Placing]
    errors: Counter[str]
    """How often each error message ended a run of the search."""
    layout: Layout
    """The layout of the test: the base and the winner on the test problems."""
    path: Layout
    """The test's layout with the steps from base to winner, or `layout` if none were run."""
    variants: list[Variant]
    """The variants of `path`, or none if the base won."""
    test: Row | None = None

    @property
    def winner(self) -> Candidate:
        return self.final[0].candidate


@attrs.frozen(eq=False, kw_only=True)
class TuningPlan(Plan):
    """The plan of a tuning.

    `seeds` is the number for the test. `cases` holds the search's problems, and then the test's
    own, if it has any.
    """

    space: AlgorithmSpace
    validator: Validator
    runs: int
    score: str
    searched: int
    """How many of the cases the search uses."""

    @property
    def test_cases(self) -> list[StudyProblem]:
        return self.cases[self.searched :] or self.cases

    def lay_out(self, obtain: Obtain) -> tuple[Layout, list[Variant]]:
        decided = self.decide(obtain)
        return decided.path, decided.variants

    def trials(self, variants: Sequence[Variant]) -> Iterator[Trial]:
        return Plan.trials(attrs.evolve(self, cases=self.test_cases), variants)

    def decide(self, obtain: Obtain) -> Decisions:
        """Make the search, the test and the path, with the runs that `obtain` provides.

        Where a dry run lacks results, it goes on as if a new candidate won and passed the test.
        """
        errors: Counter[str] = Counter()

        def compare(field: Sequence[Candidate], blocks: range) -> Floats:
            results = self._results(obtain, [each.variant for each in field], blocks, errors)
            if not blocks.start and errors.total() == results.size:
                raise ConfigError(
                    f"the first {results.size} runs all failed: {errors.most_common(1)[0][0]}. "
                    "If the cause has passed, repeat them with --retry-failed"
                )
            return results

        search = Racing(self.space, compare, self.runs, self.master_seed)
        final = search.run()
        base, winner = self.space.base, final[0].candidate
        maker = VariantMaker("", self.space.namesakes)
        named = {"base": base, "winner": winner}
        ends = [maker.make(each.config, name, {"algorithm": name}) for name, each in named.items()]
        whole = Contrast(factor="algorithm", level="winner", reference="base", pairs=[[1, 0]])
        layout = self._layout(Design({"algorithm": [*named]}, ends, [whole]))
        decided = Decisions(
            search=search, final=final, errors=errors, layout=layout, path=layout, variants=[]
        )
        if winner == base:
            return decided
        decided.variants = ends
        if kept := obtain([*self.trials(ends)]):
            (decided.test,) = tested(layout, self.scored(gather_all(kept, layout)))
        passed = not decided.test or decided.test["verdict"] == "better"
        if passed and (path := self._path(obtain, winner)):
            decided.path, decided.variants = self._layout(path), path.variants
        return decided

    def scored(self, sample: StudySample) -> StudySample:
        return anytime.by_anytime(sample) if self.score == "anytime" else sample

    def _layout(self, design: Design) -> Layout:
        test = attrs.evolve(self, source=design, cases=self.test_cases)
        return Plan.lay_out(test, lambda _: None)[0]

    def _path(self, obtain: Obtain, winner: Candidate) -> Design | None:
        """The steps from the base to the winner, or None if the changes cannot be made one by one.

        Their order is chosen on the search's problems, and they are tested afterwards.
        """
        base, route = self.space.base.config, None
        with contextlib.suppress(ConfigError):  # some changes are valid only together
            if len(differences(base, winner.config)) > 1:
                route = Route(base, winner.config, self.validator, self.space.namesakes)
        blocks = range(min(_BLOCKS_FOR_A_STEP, self.seeds * len(self.test_cases)))

        def choose(steps: Sequence[Variant]) -> int:
            return int(mean_ranks(self._results(obtain, steps, blocks, Counter())).argmin())

        return route.walk(choose) if route else None

    def _results(
        self, obtain: Obtain, variants: Sequence[Variant], blocks: range, errors: Counter[str]
    ) -> Floats:
        """The (blocks, variants) results, lower being better. `errors` counts the failed runs."""
        places = [*map(self._block, blocks)]
        kept = obtain([self.trial(case, each, at) for case, at in places for each in variants])
        if not kept:
            return np.tile(-np.arange(len(variants), dtype=float), (len(blocks), 1))
        infos, rows = [each.info for each in variants], []
        for case, replicate in places:
            sample = gather(
                kept, [case.info], infos, 1, self.master_seed, self.precision, replicate
            )
            errors.update(run["error"].splitlines()[0] for run in sample.rows if run["error"])
            rows.append(self.scored(sample).order.ravel())
        return np.array(rows)

    def _block(self, number: int) -> tuple[StudyProblem, int]:
        """A block's problem and replicate. Every problem has its turn before any has another."""
        sweep, turn = divmod(number, self.searched)
        return self.cases[_shuffled(self.searched, self.master_seed, sweep)[turn]], sweep + 1


@functools.lru_cache(maxsize=1)
def _shuffled(count: int, *seed: int) -> list[int]:
    return [*map(int, np.random.default_rng([count, *seed]).permutation(count))]


def tested(layout: Layout, sample: StudySample) -> list[Row]:
    """Test each contrast over all problems together, with a correction for those tests alone."""
    rows = [row for row in comparisons.compare(layout, sample) if row["problem"] is None]
    tests = comparisons.judge(layout, rows, [])
    comparisons.mark_failures(layout, sample, rows, tests)
    return rows
