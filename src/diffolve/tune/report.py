"""What a tuning found: in sentences, in tables, as data and as a page."""

import statistics
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from diffolve.study.labels import label
from diffolve.study.layout import WHOLE_PATH
from diffolve.study.path import differences
from diffolve.study.report import paper, tables, words
from diffolve.study.report.findings import cautions_about_runs, failures
from diffolve.study.report.tables import ReportTable
from diffolve.study.report.words import counted, listed
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row
from diffolve.study.statistics.sample import gather_all
from diffolve.study.store import Store
from diffolve.tune.plan import TuningPlan, tested

_MOST_FINALISTS = 8
_MOST_REFUSALS = 20
# Stands in for the test where the base won the search.
_NO_TEST = {"effect": 0.5, "effect_interval": [0.5, 0.5], "p": 1.0, "verdict": "inconclusive"}
_CONCLUSIONS = {
    "better": "The winner of the search is better than the base",
    "worse": "The winner of the search is worse than the base",
    "inconclusive": "The test of the winner against the base is inconclusive",
}


class TuningReport:
    def __init__(self, plan: TuningPlan, kept: Store) -> None:
        self._plan, self._decided = plan, plan.decide(lambda _: kept)
        self.base, self.winner = plan.space.base, self._decided.winner
        self._changes = differences(self.base.config, self.winner.config)
        self.test: Row = self._decided.test or _NO_TEST | {"runs": 0}
        layout = self._decided.layout
        self._analysis = Analysis(layout, gather_all(kept, layout)) if self._decided.test else None
        self._steps = self._read_steps(kept)
        self.cautions = [*self._cautions()]

    def _read_steps(self, kept: Store) -> list[Row]:
        """The test of each step of the path, with its share of the gain in standing."""
        if (path := self._decided.path) is self._decided.layout:
            return []
        sample = self._plan.scored(gather_all(kept, path))
        steps = [each for each in path.contrasts if each.factor != WHOLE_PATH]
        gains = np.diff(sample.standing.mean(axis=(0, 2)))
        rows = tested(attrs.evolve(path, contrasts=steps), sample)
        return [
            row | {"share": float(gain / gains.sum()) if gains.sum() > 0 else None}
            for row, gain in zip(rows, gains, strict=True)
        ]

    @property
    def conclusion(self) -> str:
        """The sentence at the top of best.toml, which says what algorithm the file holds."""
        if not self._analysis:
            return "This is the base, which won the search."
        held = "This is the base. " * (self.test["verdict"] == "worse")
        return f"{held}{_CONCLUSIONS[self.test['verdict']]}."

    def description(self) -> str:
        search, plan = self._decided.search, self._plan
        score = "anytime score" if plan.score == "anytime" else "final value"
        return (
            f"{counted(len(search.raced), 'candidate')} raced by {score} on "
            f"{counted(plan.searched, 'problem')}, in {counted(search.spent, 'run')}."
        )

    def _cautions(self) -> Iterator[str]:
        search = self._decided.search
        if self._decided.errors:
            yield f"In the search, {failures(self._decided.errors)}"
        if search.refusals:
            cause = search.refusals.most_common(1)[0][0].rstrip(".")
            yield f"Some combinations are invalid, and cost no run. The commonest cause: {cause}."
        if self._analysis:
            yield from (f"In the test: {each}" for each in cautions_about_runs(self._analysis))
            if self.test["too_few_seeds"]:
                yield "The test has too few runs to show anything. Raise test_seeds."
            if self.test["rests_on_failures"]:
                yield "The verdict rests on failed runs."

    def findings(self) -> list[str]:
        if not self._analysis:
            alone = len(self._decided.search.raced) == 1
            cause = "The space has no other valid algorithm" if alone else "No finalist did better"
            return [f"The base won. {cause}, so there is nothing to test."]
        plan, verdict = self._plan, self.test["verdict"]
        changes = [f"{slot} = {after}" for slot, (_, after) in self._changes.items()]
        where = (
            f"{counted(len(plan.test_cases), 'problem')} that the search never saw"
            if len(plan.cases) > plan.searched
            else "new seeds of the same problems, which says nothing of others"
        )
        advice = {
            "worse": " So best.toml holds the base.",
            "inconclusive": " A gain is neither shown nor ruled out: see the interval.",
        }
        return [
            f"The winner is the base with {listed(changes, len(changes))}.",
            f"It was tested on {where}, in {counted(self.test['runs'], 'run')} against as many of "
            "the base.",
            f"{_CONCLUSIONS[verdict]}: {words.evidence(self.test)}.{advice.get(verdict, '')}",
            *([*self._size(self._analysis), self._carriers()] if verdict == "better" else []),
        ]

    def _size(self, analysis: Analysis) -> Iterator[str]:
        """Sentences that say how large the winner's gain is."""
        if self._plan.score == "anytime":
            base, winner = (row["anytime"] for row in analysis.variants)
            yield f"Its anytime score is {winner:.3f}, against the base's {base:.3f}."
        ratios = []
        for origin, errors in zip(analysis.sample.origins, analysis.sample.error, strict=True):
            base, winner = np.median(errors, axis=1).clip(origin.tolerance).tolist()
            if origin.is_optimum and 0 < base < np.inf and winner < np.inf:
                ratios.append(winner / base)
        if ratios:
            several = len(ratios) > 1
            span = f", and from {min(ratios):.2g} to {max(ratios):.2g} times over all of them"
            yield (
                f"Its median final error is {statistics.median(ratios):.2g} times the base's"
                + f" on the typical problem{span}" * several
                + "."
            )

    def _carriers(self) -> str:
        """The sentence that says which of the changes carry the gain."""
        if len(self._changes) == 1:
            return f"All of the gain comes from the change of {next(iter(self._changes))}."
        if not self._steps:
            return "The changes are valid only together, so the gain cannot be divided among them."
        named = {
            verdict: [
                row["factor"] + (f" ({row['share']:z.0%} of the gain)" if row["share"] else "")
                for row in self._steps
                if row["verdict"] == verdict
            ]
            for verdict in ("better", "inconclusive", "worse")
        }
        clauses = {
            "better": "a gain is shown for {}",
            "inconclusive": "the test is inconclusive for {}",
            "worse": "a loss is shown for {}",
        }
        found = [
            clauses[key].format(listed(each, len(each))) for key, each in named.items() if each
        ]
        return f"With the changes made one after another, {'; '.join(found)}."

    def change_table(self) -> ReportTable:
        header = ["Slot", "Base", "Winner"]
        if not self._steps:
            rows = [[slot, *map(str, levels)] for slot, levels in self._changes.items()]
            return ReportTable("The changes", header, rows, 3)
        rows = [
            [
                *(row[key] for key in ("factor", "reference", "level")),
                words.number(row["share"], ".0%"),
                *tables.effect_cells(row),
            ]
            for row in self._steps
        ]
        note = "Each change is tested on top of those above it, and its share holds for this order."
        note = f"{note} {words.footnote(self._steps)}".rstrip()
        return ReportTable("The changes", [*header, "Share", *tables.EFFECT_HEADER], rows, 3, note)

    def _final_table(self) -> ReportTable:
        rows = [
            [
                ", ".join(f"{key}={label(to)}" for key, to in each.candidate.changes.items())
                or "the base",
                f"{each.blocks:,}",
            ]
            for each in self._decided.final[:_MOST_FINALISTS]
        ]
        note = "The first to finish. This is no evidence: some candidate had to win."
        return ReportTable("The final race", ["Candidate", "Runs"], rows, 1, note)

    def data(self) -> dict[str, Any]:
        plan, search = self._plan, self._decided.search
        return {
            "score": plan.score,
            "base": self.base.config.algorithm,
            "winner": {
                "is_base": self.winner == self.base,
                "changes": self.winner.changes,
                "algorithm": self.winner.config.algorithm,
            },
            "test": self.test | {"problems": [case.info.name for case in plan.test_cases]},
            "path": self._steps,
            "search": {
                "runs": search.spent,
                "failed": self._decided.errors.total(),
                "candidates": len(search.raced),
                "refusals": [cause for cause, _ in search.refusals.most_common(_MOST_REFUSALS)],
                "final": [
                    {"changes": each.candidate.changes, "runs": each.blocks}
                    for each in self._decided.final
                ],
            },
        }

    def page(self) -> str:
        from diffolve.study.report.figures import draw_all
        from diffolve.study.report.files import templates

        analysis, layout = self._analysis, self._decided.layout
        return (
            templates(__package__)
            .get_template("tuning.html")
            .render(
                description=self.description(),
                cautions=self.cautions,
                findings=self.findings(),
                changes=self.change_table(),
                matrices={"errors": [paper.error_table(analysis)]} if analysis else {},
                drawings=draw_all(analysis, ["convergence"]) if analysis else [],
                exported=False,
                final=self._final_table(),
                layout=layout,
                versions=layout.variants[0].versions | layout.variants[1].versions,
            )
        )
