"""All statistics of a study, as rows of plain data."""

import functools
import operator
from collections import Counter
from typing import Any

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.layout import Layout
from diffolve.study.statistics import (
    anytime,
    comparisons,
    measures,
    ranking,
    signed_ranks,
    variation,
)
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.sample import StudySample

_CONTRAST = operator.itemgetter("measure", "factor", "level")


class Analysis:
    """The tests, ranks and tables of a study, which every output reads."""

    def __init__(self, layout: Layout, sample: StudySample) -> None:
        self.layout, self.sample = layout, sample
        self.comparisons = comparisons.compare(layout, sample)
        by_speed = sample.by_speed()
        self.speed_comparisons = comparisons.compare(layout, by_speed)
        self.interactions = variation.interactions(layout, sample)
        self.ranking = ranking.rank(sample, layout.alpha)
        self.friedman = self.ranking.friedman if self.ranking else None
        others = self.interactions + ([self.friedman] if self.friedman else [])
        self.tests = comparisons.judge(layout, self.comparisons + self.speed_comparisons, others)
        comparisons.mark_failures(layout, sample, self.comparisons, self.tests)
        comparisons.mark_failures(layout, by_speed, self.speed_comparisons, self.tests)
        self.seeds_needed = comparisons.seeds_needed(layout, self.tests)
        self.variation = variation.shares(layout, sample)
        self.ecdfs = anytime.ecdfs(sample)
        finals = [measures.finals(sample, p) for p in range(len(layout.problems))]
        self.runs = [self._run(row, finals[row["at"][0]]) for row in sample.rows]
        self.problems = self._problems()
        self.performance = self._performance()
        self.variants = self._variants()
        self.overall = [row for row in self.comparisons if row["problem"] is None]
        self.speed_overall = [row for row in self.speed_comparisons if row["problem"] is None]
        self.path = self._path() if layout.design == "path" else []
        self._by_problem: dict[tuple[Any, ...], list[Row]] = {}
        for row in self.comparisons + self.speed_comparisons:
            if row["problem"] is not None:
                self._by_problem.setdefault(_CONTRAST(row), []).append(row)

    def by_problem(self, overall: Row) -> list[Row]:
        """The comparisons on single problems behind an overall one."""
        return self._by_problem[_CONTRAST(overall)]

    def tally(self, overall: Row) -> Counter[str]:
        """On how many problems an overall comparison got each verdict."""
        return Counter(row["verdict"] for row in self.by_problem(overall))

    def differs(self, overall: Row) -> bool:
        """Whether a comparison shows a difference, overall or on any problem."""
        return {overall["verdict"], *self.tally(overall)} != {"inconclusive"}

    @functools.cached_property
    def errors(self) -> list[Row]:
        return measures.errors(self.layout, self.sample)

    @functools.cached_property
    def errors_at(self) -> list[Row]:
        return [
            row | {"share": share}
            for share, sample in self.sample.earlier.items()
            for row in measures.errors(self.layout, sample)
        ]

    @functools.cached_property
    def speed(self) -> list[Row]:
        return measures.speed(self.layout, self.sample)

    @property
    def stored_count(self) -> int:
        """The number of `runs` that were done here."""
        return sum(run["seed"] is not None for run in self.runs)

    @property
    def failures(self) -> list[Row]:
        return [run for run in self.runs if run["failure"] is not None]

    def _run(self, stored: Row, finals: Floats) -> Row:
        p, v, replicate = stored["at"]
        variant, hit = self.layout.variants[v], self.sample.hits.item(p, v, replicate)
        has_error = self.sample.origins[p].is_optimum and stored["feasible"]
        return {
            "variant": variant.name,
            **{key: variant.levels.get(key) for key in self.layout.factors},
            "problem": self.layout.problems[p].name,
            "replicate": replicate + 1,
            "seed": stored["seed"],
            "fun": None if stored["fun"] is None else stored["fun"] + 0.0,  # -0 becomes 0
            **{key: stored[key] for key in ("nfev", "feasible", "violation")},
            **{key: stored[key] for key in ("stop_reason", "seconds")},
            **dict.fromkeys(["nfev", "seconds"] if variant.published else []),  # not known
            "failure": stored["error"],
            "error": finals.item(v, replicate) if has_error else None,
            "nfev_to_target": int(hit) if np.isfinite(hit) else None,
        }

    def _problems(self) -> list[Row]:
        rows: list[Row] = []
        for problem, origin, error in zip(
            self.layout.problems, self.sample.origins, self.sample.error, strict=True
        ):
            value = measures.signed(-1 if problem.maximize else 1, origin.value)
            known = origin.is_optimum or np.isfinite(error).any()
            rows.append(
                {
                    "problem": problem.name,
                    "optimum": None if problem.optimum is None else problem.optimum + 0.0,
                    "optimum_beaten": problem.optimum is not None and not origin.is_optimum,
                    "errors_from": value if known else None,
                    "precision": origin.tolerance,
                    "budget": problem.budget,
                }
            )
        for p, reference in self.sample.references.items():
            rows[p]["reference"] = reference
        return rows

    def _performance(self) -> list[Row]:
        sample, rows = self.sample, []
        values: dict[tuple[int, ...], list[Row]] = {}
        for stored in sample.rows:
            values.setdefault(stored["at"][:2], []).append(stored)
        for (p, v), runs in values.items():
            problem, present = self.layout.problems[p], sample.present[p, v]
            sign = -1 if problem.maximize else 1
            found = measures.spread(sample.value[p, v][present])
            origin, errors = sample.origins[p], sample.error[p, v][present]
            solved = int((errors <= origin.tolerance).sum())
            spread = measures.spread(errors.clip(0))  # a stated optimum may be rounded up
            rows.append(
                {
                    "problem": problem.name,
                    "variant": self.layout.variants[v].name,
                    "runs": len(runs),
                    **{key: measures.signed(sign, value) for key, value in found.items()},
                    **{
                        f"{key}_error": spread[key] if origin.is_optimum else None for key in spread
                    },
                    "solved": solved if origin.is_optimum else None,
                    "infeasible": sum(not run["feasible"] and not run["error"] for run in runs),
                    "failed": sum(run["error"] is not None for run in runs),
                    "anytime": float(self.ecdfs[p, v].mean()),
                }
            )
        return rows

    def _variants(self) -> list[Row]:
        standing = anytime.mean_present(self.sample.standing, (0, 2))
        tests = signed_ranks.against_the_first(self.sample)
        area = anytime.mean_present(self.ecdfs, (0, 2))
        return [
            {
                "variant": variant.name,
                "mean_rank": float(self.ranking.mean_ranks[v]) if self.ranking else None,
                "standing": float(standing[v]),
                "anytime": float(area[v]),
                **tests[v],
            }
            for v, variant in enumerate(self.layout.variants)
        ]

    def _path(self) -> list[Row]:
        """Each step's gain in standing. Shares of the gap are given only if the gap is real."""
        steps = len(self.layout.factors)
        standing = [row["standing"] for row in self.variants[: steps + 1]]
        gap = standing[-1] - standing[0]
        ends = self.layout.contrasts[steps if steps > 1 else 0].factor
        real = gap != 0 and any(
            row["verdict"] != "inconclusive" for row in self.overall if row["factor"] == ends
        )
        return [
            {
                "step": i + 1,
                "factor": slot,
                "reference": before,
                "level": after,
                "gain": standing[i + 1] - standing[i],
                "share": (standing[i + 1] - standing[i]) / gap if real else None,
            }
            for i, (slot, (before, after)) in enumerate(self.layout.factors.items())
        ]
