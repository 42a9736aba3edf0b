"""Writes the report and all that goes with it."""

import base64
import contextlib
import json
import re
from pathlib import Path

import jinja2

from diffolve.errors import ConfigError
from diffolve.study.report import exports, latex, paper, tables
from diffolve.study.report.figures import PAINTERS, draw_all
from diffolve.study.report.figures.canvas import Drawing, signature
from diffolve.study.report.findings import cautions, description, findings, title
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row
from diffolve.study.writing import refuse_existing, write

_OWN_FIGURE = re.compile(rf"({'|'.join(PAINTERS)})(-\d+)?\.(svg|pdf)")
_FIRST_FILES = ("runs.csv", "summary.json", "table.tex", "report.html")
_SINCE_0_2 = ("errors.csv", "errors.tex", "speed.csv", "speed.tex")
_SINCE_0_3 = ("overall.csv", "overall.tex", "errors_at.csv", "errors_at.tex")
_MAIN_COLUMNS = (
    "A is the share of pairs of runs that the level wins, with ties as halves.",
    "+ / ? / - counts the problems where it is better, inconclusive and worse.",
)


def refuse_to_overwrite(folder: Path) -> None:
    """Refuse a folder new to studies if the report would overwrite a file of the user's in it."""
    refuse_existing(
        [*(folder / name for name in _FIRST_FILES + _SINCE_0_2 + _SINCE_0_3), *_figures_in(folder)]
    )


def _figures_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("figures/*") if _OWN_FIGURE.fullmatch(path.name)]


def write_report(analysis: Analysis, folder: Path) -> None:
    matrices = write_tables(analysis, folder)
    drawings = _write_figures(analysis, folder)
    write(folder / "report.html", _page(analysis, matrices, drawings))


def write_tables(analysis: Analysis, folder: Path) -> dict[str, list[paper.Matrix]]:
    summary = folder / "summary.json"
    _refuse_to_overwrite_beside(summary)
    _write_rows(folder / "runs.csv", analysis.runs)
    write(summary, json.dumps(exports.summary(analysis), indent=1, allow_nan=False) + "\n")
    write(folder / "table.tex", latex.typeset(tables.main_table(analysis), *_MAIN_COLUMNS))
    _write_rows(folder / "overall.csv", analysis.variants)
    write(folder / "overall.tex", latex.typeset(tables.variant_table(analysis)))
    matrices = {
        "errors": [paper.error_table(analysis)],
        "errors_at": [paper.error_table(analysis, share) for share in analysis.sample.earlier],
        "speed": [paper.speed_table(analysis)],
    }
    for name, rows in zip(
        matrices, (analysis.errors, analysis.errors_at, analysis.speed), strict=True
    ):
        if rows:
            _write_rows(folder / f"{name}.csv", rows)
            write(
                folder / f"{name}.tex",
                "\\bigskip\n".join(map(latex.typeset_matrix, matrices[name])),
            )
        else:  # of an earlier study
            for ending in ("csv", "tex"):
                (folder / f"{name}.{ending}").unlink(missing_ok=True)
    return matrices


def _refuse_to_overwrite_beside(summary: Path) -> None:
    """Refuse to overwrite what the release that wrote this summary cannot have written."""
    if summary.is_file():
        folder, text = summary.parent, summary.read_bytes()
        if b'\n "errors": [' not in text:
            pdfs = [path for path in _figures_in(folder) if path.suffix == ".pdf"]
            refuse_existing([*(folder / name for name in _SINCE_0_2), *pdfs])
        if b'\n "errors_at": [' not in text:
            refuse_existing([folder / name for name in _SINCE_0_3])


def _write_figures(analysis: Analysis, folder: Path) -> list[Drawing]:
    drawings = draw_all(analysis)
    for old in _figures_in(folder):  # such as a page of a study with more problems
        with contextlib.suppress(OSError):
            if signature(old.stem).encode() in old.read_bytes().replace(b"\\", b""):  # PDF escapes
                old.unlink()
    for drawing in drawings:
        write(folder / "figures" / f"{drawing.name}.svg", drawing.svg)
        write(folder / "figures" / f"{drawing.name}.pdf", drawing.pdf)
    return drawings


def write_traces(analysis: Analysis, path: Path) -> None:
    if path.exists():
        raise ConfigError(f"the traces would overwrite {path}; move it, or use another name")
    table = exports.trace_table(analysis)
    if not len(table["nfev"]):
        raise ConfigError("no run of this study has traces; baselines and runs of 0.1.0 have none")
    write(path, exports.as_csv(table, zip(*table.values(), strict=True)))


def _write_rows(path: Path, rows: list[Row]) -> None:
    write(path, exports.as_csv(rows[0], map(dict.values, rows)))


def templates(*packages: str) -> jinja2.Environment:
    """The Jinja environment with this package's templates and those of the given packages."""
    loaders = [jinja2.PackageLoader(package, ".") for package in (__package__, *packages)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.filters["json"] = lambda data: json.dumps(data, ensure_ascii=False)
    return environment


def _page(
    analysis: Analysis, matrices: dict[str, list[paper.Matrix]], drawings: list[Drawing]
) -> str:
    variants = analysis.layout.variants
    return (
        templates()
        .get_template("page.html")
        .render(
            heading=title(analysis),
            description=description(analysis),
            cautions=cautions(analysis),
            findings=findings(analysis),
            main_table=tables.main_table(analysis),
            ranks=tables.variant_table(analysis),
            matrices=matrices,
            drawings=drawings,
            exported=True,
            details=tables.detail_tables(analysis),
            failures=tables.failure_examples(analysis),
            layout=analysis.layout,
            tests=analysis.tests,
            versions={name: at for variant in variants for name, at in variant.versions.items()},
        )
    )
