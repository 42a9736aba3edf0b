"""A checked study, and the runs that it asks for."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from diffolve.storage.sources import files_digest, source_digest
from diffolve.study.baselines.published import Published
from diffolve.study.baselines.rival import Rival
from diffolve.study.cases import StudyProblem, declared
from diffolve.study.designs import Design
from diffolve.study.layout import BASELINE, Contrast, Layout, run_key, to_json
from diffolve.study.namesakes import outside_objects
from diffolve.study.path import Chooser, Route
from diffolve.study.statistics.sample import gather
from diffolve.study.store import Store
from diffolve.study.variants import Variant, VariantMaker


@attrs.frozen(eq=False)
class Trial:
    """One run that a study asks for, with its key in the store."""

    key: str
    case: StudyProblem
    variant: Variant
    replicate: int
    seed: int

    def columns(self) -> dict[str, Any]:
        """What the store keeps of the run besides its outcome."""
        problem, variant = self.case.info, self.variant.info
        versions = self.variant.versions_on(self.case)
        config = {"budget": problem.budget, "seed": self.seed, "algorithm": variant.algorithm}
        return {
            "key": self.key,
            "problem_identity": problem.identity,
            "variant_identity": variant.identity,
            "confirmed": confirmation(versions),
            "problem": problem.name,
            "variant": variant.name,
            "replicate": self.replicate,
            "seed": self.seed,
            "config": to_json(config),
            "versions": to_json(versions),
        }


Obtain = Callable[[Sequence[Trial]], Store | None]
"""Has these runs done, and gives the store. A dry run gives None once any run is missing."""


def confirmation(versions: dict[str, str]) -> str:
    """The `StoredRun.confirmed` of a run that was done or confirmed under these versions."""
    return json.dumps(versions, sort_keys=True)


@attrs.frozen(eq=False, kw_only=True)
class Plan:
    design: str
    source: Design | Route
    baselines: list[Rival | Published]
    cases: list[StudyProblem]
    seeds: int
    master_seed: int
    precision: float | None
    alpha: float
    folder: Path
    """The current folder of every run."""
    made_from: list[str | None] = attrs.field()
    """The `digests` when the plan was made."""

    @made_from.default
    def digests(self) -> list[str | None]:
        """The digests of the user's code, published results and each problem, as they are now."""
        parts = outside_objects([config.parts for config in self.source.configs])
        rivals = [each.function for each in self.baselines if isinstance(each, Rival)]
        files = [each.file for each in self.baselines if isinstance(each, Published)]
        problems = [declared(case.problem) for case in self.cases]
        return [source_digest([*parts, *rivals]), files_digest(files, self.folder), *problems]

    def lay_out(self, obtain: Obtain) -> tuple[Layout, list[Variant]]:
        """The layout, and its variants that are run here. A path needs runs to find its steps."""

        def choose(candidates: Sequence[Variant]) -> int:
            if not (kept := obtain([*self.trials(candidates)])):
                return 0
            problems, variants = [c.info for c in self.cases], [v.info for v in candidates]
            sample = gather(kept, problems, variants, self.seeds, self.master_seed, self.precision)
            return int(np.argmax(sample.standing.mean(axis=(0, 2))))

        return self.lay_out_by(choose)

    def lay_out_by(self, choose: Chooser) -> tuple[Layout, list[Variant]]:
        """The layout, and its variants that are run here. `choose` picks each step of a path."""
        design = self.source.walk(choose) if isinstance(self.source, Route) else self.source
        variants, contrasts = list(design.variants), list(design.contrasts)
        # On a path, the algorithm that a baseline has to beat is the one at the end.
        to_beat = len(variants) - 1 if self.design == "path" else 0
        reference = "target" if self.design == "path" else variants[0].info.name
        infos, maker = [variant.info for variant in variants], VariantMaker()
        for baseline in self.baselines:
            name, pairs = baseline.name, [[len(infos), to_beat]]
            contrasts += [Contrast(factor=BASELINE, level=name, reference=reference, pairs=pairs)]
            if isinstance(baseline, Rival):
                variants.append(maker.make(baseline, name, {}))
            infos.append(variants[-1].info if isinstance(baseline, Rival) else baseline.info)
        layout = Layout(
            design=self.design,
            seeds=self.seeds,
            master_seed=self.master_seed,
            precision=self.precision,
            alpha=self.alpha,
            factors=design.factors,
            problems=[case.info for case in self.cases],
            variants=infos,
            contrasts=contrasts,
        )
        return layout, variants

    def trials(self, variants: Sequence[Variant]) -> Iterator[Trial]:
        """All runs of these variants, by replicate, so that an unfinished study is balanced."""
        for replicate in range(1, self.seeds + 1):
            for case in self.cases:
                yield from (self.trial(case, variant, replicate) for variant in variants)

    def trial(self, case: StudyProblem, variant: Variant, replicate: int) -> Trial:
        key = run_key(case.info, variant.info, self.master_seed, replicate)
        seed = variant.seed(case.info.name, self.master_seed, replicate)
        return Trial(key, case, variant, replicate, seed)
