"""Writes the report and all that goes with it."""

import base64
import contextlib
import json
import re
from pathlib import Path

import jinja2

from diffolve.errors import ConfigError
from diffolve.study.report import exports, latex, tables
from diffolve.study.report.figures import PAINTERS, draw_all
from diffolve.study.report.figures.canvas import Drawing, signature
from diffolve.study.report.findings import cautions, description, findings
from diffolve.study.statistics.analysis import Analysis

_OWN_FIGURE = re.compile(rf"({'|'.join(PAINTERS)})(-\d+)?\.svg")
_OWN_FILES = ("runs.csv", "summary.json", "table.tex", "report.html")


def refuse_to_overwrite(folder: Path) -> None:
    """For a folder that is new to studies, and so holds only the user's files."""
    for path in [*(folder / name for name in _OWN_FILES), *_figures_in(folder)]:
        if path.exists():
            raise ConfigError(f"the report would overwrite {path}; move it, or use another folder")


def _figures_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("figures/*.svg") if _OWN_FIGURE.fullmatch(path.name)]


def write_report(analysis: Analysis, folder: Path) -> None:
    summary = json.dumps(exports.summary(analysis), indent=1, allow_nan=False)
    # The byte-order mark is how a spreadsheet knows UTF-8; plain ASCII is better off without.
    runs = exports.runs_csv(analysis)
    write_text(folder / "runs.csv", runs if runs.isascii() else f"\ufeff{runs}")
    write_text(folder / "summary.json", summary + "\n")
    write_text(folder / "table.tex", latex.typeset(tables.main_table(analysis)))
    drawings = draw_all(analysis)
    for old in _figures_in(folder):  # such as a page of a study with more problems
        with contextlib.suppress(OSError):
            if signature(old.stem).encode() in old.read_bytes():
                old.unlink()
    for drawing in drawings:
        write_text(folder / "figures" / f"{drawing.name}.svg", drawing.svg)
    write_text(folder / "report.html", _page(analysis, drawings))


def write_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None


def _page(analysis: Analysis, drawings: list[Drawing]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.filters["json"] = lambda data: json.dumps(data, ensure_ascii=False)
    variants = analysis.layout.variants
    return environment.get_template("page.html").render(
        description=description(analysis),
        cautions=cautions(analysis),
        findings=findings(analysis),
        main_table=tables.main_table(analysis),
        drawings=drawings,
        details=tables.detail_tables(analysis),
        failures=tables.failure_examples(analysis),
        layout=analysis.layout,
        tests=analysis.tests,
        versions={name: at for variant in variants for name, at in variant.versions.items()},
    )
