"""A checked study, and the runs that it asks for."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from diffolve.study.cases import StudyProblem, declared
from diffolve.study.designs import Design
from diffolve.study.layout import BASELINE, Contrast, Layout, run_key, to_json
from diffolve.study.path import Route
from diffolve.study.statistics.sample import gather
from diffolve.study.store import Store
from diffolve.study.variants import Variant, VariantMaker, code_digest, code_of


@attrs.frozen(eq=False)
class Trial:
    """One run that is wanted."""

    key: str
    case: StudyProblem
    variant: Variant
    replicate: int

    @property
    def versions(self) -> dict[str, str]:
        return self.variant.info.versions | self.case.versions


Obtain = Callable[[Sequence[Trial]], Store | None]
"""Has these runs done, and gives the store. A dry run gives None from the first that it lacks."""


@attrs.frozen(eq=False, kw_only=True)
class Plan:
    design: str
    source: Design | Route
    baselines: list[str]
    cases: list[StudyProblem]
    seeds: int
    master_seed: int
    precision: float | None
    alpha: float
    folder: Path
    """Where runs take place."""
    made_from: list[str] = attrs.field()
    """The `digests` when the plan was made."""

    @made_from.default
    def digests(self) -> list[str]:
        """Of the code and data of its parts and problems, as they are now."""
        code = code_digest([code_of(config.parts) for config in self.source.configs])
        return [code, *(declared(case.problem) for case in self.cases)]

    def lay_out(self, obtain: Obtain) -> tuple[Layout, list[Variant]]:
        """The final variants, with the baselines. A path needs runs to find them."""

        def choose(candidates: Sequence[Variant]) -> int:
            if not (kept := obtain([*self.trials(candidates)])):
                return 0
            problems, variants = [c.info for c in self.cases], [v.info for v in candidates]
            sample = gather(kept, problems, variants, self.seeds, self.master_seed, self.precision)
            return int(np.argmax(sample.standing.mean(axis=(0, 2))))

        design = self.source.walk(choose) if isinstance(self.source, Route) else self.source
        variants, contrasts = list(design.variants), list(design.contrasts)
        # On a path, the algorithm that a baseline has to beat is the one at the end.
        rival = len(variants) - 1 if self.design == "path" else 0
        reference = "target" if self.design == "path" else variants[0].info.name
        for name in self.baselines:
            pairs = [[len(variants), rival]]
            contrasts += [Contrast(factor=BASELINE, level=name, reference=reference, pairs=pairs)]
            variants += [VariantMaker().make(name, name, {})]
        layout = Layout(
            design=self.design,
            seeds=self.seeds,
            master_seed=self.master_seed,
            precision=self.precision,
            alpha=self.alpha,
            factors=design.factors,
            problems=[case.info for case in self.cases],
            variants=[variant.info for variant in variants],
            contrasts=contrasts,
        )
        return layout, variants

    def seed(self, trial: Trial) -> int:
        return trial.variant.seed(trial.case.info.name, self.master_seed, trial.replicate)

    def columns(self, trial: Trial) -> dict[str, Any]:
        """What the store keeps of a run besides its outcome."""
        problem, variant, seed = trial.case.info, trial.variant.info, self.seed(trial)
        config = {"budget": problem.budget, "seed": seed, "algorithm": variant.algorithm}
        return {
            "key": trial.key,
            "identity": problem.identity,
            "problem": problem.name,
            "variant": variant.name,
            "replicate": trial.replicate,
            "seed": seed,
            "config": to_json(config),
            "versions": to_json(trial.versions),
        }

    def trials(self, variants: Sequence[Variant]) -> Iterator[Trial]:
        """One replicate of everything before the next, so that an unfinished study is balanced."""
        for replicate in range(1, self.seeds + 1):
            for case in self.cases:
                yield from (self.trial(case, variant, replicate) for variant in variants)

    def trial(self, case: StudyProblem, variant: Variant, replicate: int) -> Trial:
        key = run_key(case.info, variant.info, self.master_seed, replicate)
        return Trial(key, case, variant, replicate)
