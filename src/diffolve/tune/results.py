"""`TuningResults`: the winner, its test, and the way to the report."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from diffolve.config.config import Config
from diffolve.study.layout import to_json
from diffolve.study.store import Store
from diffolve.study.writing import write
from diffolve.tune.best import best_toml, can_be_written
from diffolve.tune.plan import TuningPlan
from diffolve.tune.report import TuningReport

FILES = ("best.toml", "report.html", "summary.json")
SUMMARY_FORMAT = 1


class TuningResults:
    """What a tuning found."""

    def __init__(self, plan: TuningPlan, kept: Store, run_settings: Mapping[str, Any]) -> None:
        self._report = report = TuningReport(plan, kept)
        self._run_settings = run_settings
        if not can_be_written(self.config):
            report.cautions.append(
                "There is no best.toml, since the algorithm has a part or an option that no file "
                "can name. Use results.config, or move that part into a module."
            )

    @property
    def config(self) -> Config:
        """The algorithm to use: the winner or, if the test showed that to be worse, the base."""
        chosen = self._report.base if self.test["verdict"] == "worse" else self._report.winner
        return chosen.config

    @property
    def test(self) -> dict[str, Any]:
        """The winner against the base, with its `effect`, `effect_interval`, `p` and `verdict`."""
        return dict(self._report.test)

    @property
    def findings(self) -> list[str]:
        """The findings in plain sentences."""
        return self._report.cautions + self._report.findings()

    def to_dict(self) -> dict[str, Any]:
        """What summary.json holds."""
        summary = {"format": SUMMARY_FORMAT, "findings": self.findings, **self._report.data()}
        return dict(json.loads(to_json(summary), parse_constant=lambda _: None))

    def write_report(self, folder: str | os.PathLike[str]) -> None:
        """Write best.toml, summary.json and report.html."""
        best, page, summary = (Path(folder, name) for name in FILES)
        if can_be_written(self.config):
            conclusion = self._report.conclusion
            write(best, best_toml(self.config, self._run_settings, conclusion, best.parent))
        else:
            best.unlink(missing_ok=True)  # of an earlier tuning
        write(summary, json.dumps(self.to_dict(), indent=1) + "\n")
        write(page, self._report.page())

    def __str__(self) -> str:
        from diffolve.study.report.terminal import laid_out

        return laid_out(self._report.description(), self.findings, [self._report.change_table()])
