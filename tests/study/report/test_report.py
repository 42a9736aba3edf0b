import base64
import csv
import io
import itertools
import json
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import attrs
import matplotlib.style
import numpy as np
import pandas
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from diffolve import ConfigError
from diffolve.study import Study, export_iohanalyzer, load_results
from diffolve.study.report import figures
from diffolve.study.report.files import write_tables
from diffolve.study.report.findings import title
from diffolve.study.report.tables import detail_tables
from diffolve.study.store import RunRecord
from support.commands import diffolve, refusal, strict_json, write
from support.studies import assert_compiles, fill, noise, really, slow, stored, unknown

AWKWARD = ["=1+1", "<b>&amp;</b>", r"$\x{ 5%_#$", "'); DROP TABLE runs;--", "[/]:x: 日本"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def read_csv(folder):
    with open(folder / "runs.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def unbroken(path):
    return re.sub(r"\\penalty\d+\{\}", "", path.read_text(encoding="ascii"))


@pytest.fixture(scope="module")
def commanded(tmp_path_factory):
    """The folder of a study that the command ran after a dry run, and what both printed."""
    folder = tmp_path_factory.mktemp("commanded")
    text = 'budget = 200\nseeds = 3\nproblems = ["camel"]\n[factors]\n"control.F" = [0.5, 0.9]'
    write(folder / "s.toml", text)
    dry = diffolve("study", "s.toml", "--dry-run", cwd=folder)
    assert not (folder / "s-results").exists()
    return folder / "s-results", dry, diffolve("study", "s.toml", cwd=folder)


def test_the_commands_write_the_tables_that_the_api_returns(commanded, tmp_path):
    original, dry, done = commanded
    out = shutil.copytree(original, tmp_path / "s-results")
    assert re.fullmatch(
        r"6 runs: 0 stored, 6 to do\. Estimated time: about .* on 1 worker\.\n", dry.stdout
    )
    assert "too few seeds" in done.stdout
    assert "6/6" in done.stderr
    results = load_results(out)
    assert strict_json((out / "summary.json").read_text()) == results.to_dict()
    columns = ["control.F", "seed", "fun", "nfev"]
    written = [[float(row[column]) for column in columns] for row in read_csv(out)]
    assert written == results.runs[columns].values.tolist()

    files = {path: path.read_bytes() for path in out.rglob("*.*") if path.stem != "study"}
    names = {"effects", "heatmap", "convergence", "ecdf", "traces", "report", "table", "errors"}
    assert names <= {path.stem for path in files}
    assert "as always the same: mean CR and population size" in (out / "report.html").read_text(
        "utf-8"
    )
    for svg in out.glob("figures/*.svg"):
        assert files[svg.with_suffix(".pdf")].startswith(b"%PDF")
    for path in files:
        path.unlink()
    exports = "--iohanalyzer", "ioh", "--traces", "traces.csv"
    assert diffolve("report", "s-results", *exports, cwd=tmp_path).stdout == done.stdout
    assert pandas.read_csv(tmp_path / "traces.csv")["mean F"].max() == 0.9
    assert {path: path.read_bytes() for path in files} == files
    assert len(list(tmp_path.glob("ioh/*/*.json"))) == 2
    assert "holds no study" in refusal("report", tmp_path)


def test_names_stay_text_in_every_output(tmp_path):
    file = write(tmp_path / "50%_a&b#{$.py", "def stay(x, parents):\n    return parents.x\n")
    factors = {"repair": ["clip", f"{file}:stay"]}
    study = Study(problems=[*map(unknown, AWKWARD)], factors=factors, budget=100, seeds=9)

    def outcome(run):
        if run.replicate == 1:
            return RunRecord(error="@SUM(A1) <script>\n</pre><b>")
        return noise(run) - 9 * (run.problem == AWKWARD[4] and "stay" in run.name)

    results = fill(study, tmp_path, outcome)
    results.write_report(tmp_path)
    assert {name for (name,) in stored(tmp_path, "problem")} == set(AWKWARD)

    page = Page(tmp_path / "report.html")
    assert set(AWKWARD) <= set(page.text)
    assert "script" not in dict(page.tags)
    assert {"Final errors", "8 of 9 ", "+/=/−"} <= set(page.text)
    links = [at[key] for _, at in page.tags for key in ("src", "href") if key in at]
    assert all(link.startswith("data:image/svg+xml;base64,") for link in links)
    drawings = [ElementTree.fromstring(base64.b64decode(link.partition(",")[2])) for link in links]
    assert set(AWKWARD) <= {text for drawing in drawings for text in drawing.itertext()}

    rows = read_csv(tmp_path)
    assert {row["problem"] for row in rows} == {"'=1+1", *AWKWARD[1:]}
    assert rows[0]["failure"] == "'@SUM(A1) <script>"
    assert any(float(row["fun"] or 0) < 0 for row in rows)
    latex = unbroken(tmp_path / "table.tex")
    assert r"50\%\_a\&b\#\{\$.py:stay & \raggedright clip" in latex
    assert "50%_a&b#{$.py:stay" in str(results)


@pytest.mark.parametrize(
    "outcome",
    [
        lambda run: RunRecord(error="ValueError: no"),
        *slow(
            lambda run: 0.0 if run.name == "base" and run.replicate == 1 else None,
            lambda run: noise(run) * 1e300,
        ),
    ],
    ids=["all failed", "one run", "huge"],
)
def test_a_study_with_little_to_show_still_gets_a_report(tmp_path, outcome):
    target = {"repair": "reflect", "population": 8}
    study = Study(problems=[unknown("p")], design="path", target=target, budget=100, seeds=2)
    fill(study, tmp_path, outcome).write_report(tmp_path)
    assert strict_json((tmp_path / "summary.json").read_text())["findings"]
    assert "Findings" in Page(tmp_path / "report.html").text


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "utf-8"])
def test_results_print_in_any_encoding_and_width(tmp_path, monkeypatch, encoding):
    factors = {"repair": ["clip", "reflect"], "control.F": [0.5, 0.9]}
    study = Study(problems=[unknown("Δ"), unknown("b")], factors=factors, budget=100)
    results = fill(
        study, tmp_path, lambda run: noise(run) + 9 * (run.problem == "Δ" and "clip" in run.name)
    )
    output = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys, "stdout", output)
    print(results)
    text = output.buffer.getvalue().decode(encoding)
    assert ("Δ" if encoding == "utf-8" else r"\u0394") in text
    assert (
        "{:.2f} to {:.2f}".format(*results.comparisons["effect_interval"][0])
        in text.split("Verdict")[1]
    )


def test_the_curves_end_at_the_median_of_the_tables(tmp_path):
    ends = {"a": [1, 1, 9, 9], "b": [3, 3, 4, 4]}
    study = Study(
        problems=[unknown("p", optimum=0)], variants={"a": {}, "b": {}}, budget=100, seeds=4
    )
    results = fill(study, tmp_path, lambda run: ends[run.name][run.replicate - 1])
    (page,) = figures.PAINTERS["convergence"](results._analysis)
    drawn = [line.get_ydata()[-1] for line in page.figure.axes[0].lines]
    assert drawn == results.errors["median"].tolist() == [5, 3.5]


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_no_output_has_minus_zero(tmp_path, zero):
    problems = [
        unknown(f"p{i}", maximize=maximize, **optimum)
        for i, (maximize, optimum) in enumerate(
            itertools.product([True, False], [{}, {"optimum": 0.0}, {"optimum": -0.0}])
        )
    ]
    study = Study(problems=problems, variants={"a": {}, "b": {}}, budget=100, seeds=2)
    results = fill(study, tmp_path, lambda run: zero)
    write_tables(results._analysis, tmp_path)
    export_iohanalyzer(tmp_path, tmp_path / "ioh")
    files = [f for f in tmp_path.rglob("*") if f.suffix in (".csv", ".tex", ".json", ".dat")]
    for text in [str(results), str(detail_tables(results._analysis)), *map(Path.read_text, files)]:
        assert not re.search(r"(?<!e)(-|\$-\$)0(\.0+)?(?![.\d])", text)
    for table in (results.runs, results.errors, results.performance, results.problems):
        numbers = table.select_dtypes(float).to_numpy()
        assert not np.signbit(numbers[numbers == 0]).any()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"variants": {"a": "jade", "b": "shade"}}, "Comparison of algorithms"),
        ({"baselines": ["cma-es"]}, "Comparison of algorithms"),
        ({"factors": {"control.F": [0.5, 0.9]}}, "Ablation study"),
        ({"design": "path", "target": {"repair": "reflect"}}, "Ablation study"),
        ({}, "Study of one algorithm"),
    ],
)
def test_the_title_fits_the_study(tmp_path, settings, expected):
    study = Study(problems=[unknown("p")], budget=100, seeds=1, **settings)
    assert title(fill(study, tmp_path, noise)._analysis) == expected


def table_of_odd_names(folder):
    names = ["Δσ≤µ²", "é ü ñ ß č ą ð", "日本😀", "[*]--`~^<|>\\", "W" * 50, "long name " * 9]
    levels = [lambda parents: parents.x for _ in range(30)]
    for level, name in zip(levels, names + [f"level {i}" for i in range(24)], strict=True):
        level.__name__ = name
    factors = {"repair": ["reinitialize", *levels]}
    study = Study(problems=[unknown("a"), unknown("b")], factors=factors, budget=100, seeds=1)
    write_tables(fill(study, folder, noise)._analysis, folder)
    return unbroken(folder / "table.tex")


def test_the_latex_table_is_ascii_and_fits_an_article(tmp_path):
    latex = table_of_odd_names(tmp_path)
    assert r"$\Delta$$\sigma$$\le$$\mu$$^2$" in latex
    assert r"\'{e} \"{u}" in latex
    assert "U+65E5" in latex
    assert_compiles(tmp_path, r"\input{table}\input{errors}")


def test_final_values_are_errors_or_keep_the_digits_that_differ(tmp_path):
    problems = [
        unknown("known", optimum=79.48),
        unknown("most", optimum=9, maximize=True),
        unknown("offset"),
    ]
    study = Study(problems=problems, factors={"control.F": [0.5, 0.9]}, budget=100, seeds=1)
    ends = {"known": (79.48, 79.48002), "most": (9, 8.75), "offset": (1e6, 1e6 + 0.0123)}
    results = fill(study, tmp_path, lambda run: ends[run.problem][run.levels["control.F"] == 0.9])
    assert results.performance["median_error"][:4].tolist() == pytest.approx([0, 2e-5, 0, 0.25])
    assert results.performance["median"][1] == 79.48002
    shown = {cell for t in detail_tables(results._analysis) for row in t.rows for cell in row}
    assert {"2e-05", "0.25", "1000000.0123"} <= shown


def rank_bars(folder, problems, value):
    """For each bar of the critical-difference diagram, the variants that it joins."""
    factors = {"control.F": [0.1, 0.2, 0.3]}
    study = Study(
        problems=[unknown(f"p{i}") for i in range(problems)], factors=factors, budget=100, seeds=8
    )
    results = fill(study, folder, value)
    pages = list(figures.PAINTERS["critical-difference"](results._analysis))
    ranks = dict(zip(factors["control.F"], results.variants["mean_rank"], strict=True))
    bars = [
        line.get_xdata()
        for page in pages
        for line in page.figure.axes[0].lines
        if line.get_linewidth() == 3
    ]
    joined = [{F for F, rank in ranks.items() if low <= rank <= high} for low, high in bars]
    return results, joined if pages else None


def test_no_bar_joins_variants_that_a_verdict_tells_apart(tmp_path):
    results, joined = rank_bars(tmp_path, 6, lambda run: noise(run) + 99 * run.levels["control.F"])
    assert set(results.comparisons["verdict"]) == {"worse"}
    assert results.to_dict()["critical_difference"] > 1  # by itself, it would join neighbours
    assert joined == [{0.2, 0.3}]


def test_there_is_no_diagram_of_too_few_problems(tmp_path):
    results, joined = rank_bars(tmp_path, 5, lambda run: noise(run) + 99 * run.levels["control.F"])
    assert (
        joined is results.to_dict()["critical_difference"] is results.to_dict()["friedman"] is None
    )


def test_there_is_no_diagram_whose_order_contradicts_a_verdict(tmp_path):
    def value(run):  # 0.2 is a hair behind on five problems, and far ahead on three
        shift = 0.1 if run.problem < "p5" else -99
        return run.replicate + {0.1: 0, 0.2: shift, 0.3: 99}[run.levels["control.F"]]

    results, joined = rank_bars(tmp_path, 8, value)
    assert results.comparisons["verdict"][0] == "better"
    assert results.variants["mean_rank"].is_monotonic_increasing
    assert joined is None


@pytest.mark.parametrize(("sizes", "count"), [(2, 1), pytest.param(10, 6, marks=pytest.mark.slow)])
def test_no_text_overlaps_or_is_cut_off(tmp_path, sizes, count):
    factors = {"repair": ["clip", "reflect", "reinitialize"], "population": range(10, 10 + sizes)}
    problems = [unknown(f"a problem with a long name, number {i}") for i in range(count)]
    study = Study(problems=problems, factors=factors, budget=100, seeds=3)
    analysis = fill(study, tmp_path, noise)._analysis
    with matplotlib.style.context(["default", figures.STYLE]):
        for page in itertools.chain(*(paint(analysis) for paint in figures.PAINTERS.values())):
            boxes = drawn_texts(page.figure)
            assert len(boxes) > 5
            for text, box in boxes:
                assert page.figure.bbox.padded(1).count_contains(box.corners()) == 4, text
            upright = [(text, box) for text, box in boxes if text.get_rotation() != 45]
            for (a, one), (b, other) in itertools.combinations(upright, 2):
                assert not one.padded(-1).overlaps(other.padded(-1)), (page.title, a, b)


def drawn_texts(figure):
    """Ticks outside an axis's range exist too, so note what is really drawn."""
    canvas, drawn = FigureCanvasAgg(figure), set()
    figure.set_dpi(100)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine("none")
    renderer = canvas.get_renderer()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, _: drawn.add(text))
        figure.draw(renderer)
    shown = [text for text in drawn if text.get_visible() and text.get_text()]
    return [(text, text.get_window_extent(renderer)) for text in shown]


def test_the_export_has_the_layout_that_iohs_own_logger_writes(tmp_path):
    import ioh

    logger = ioh.logger.Analyzer(root=str(tmp_path), folder_name="theirs")
    function = ioh.get_problem(1, 2, 2)
    function.attach_logger(logger)
    function([0.0, 0.0])
    function.reset()
    logger.close()
    suite = {"suite": "bbob", "functions": [1], "instances": [1, 2], "dim": 2}

    def starting_late(run):  # as a run with constraints does
        found = really(run)
        return attrs.evolve(found, trace=found.trace[1:])

    runs = fill(Study(problems=[suite], budget=200, seeds=2), tmp_path, starting_late).runs
    assert export_iohanalyzer(tmp_path, tmp_path / "ours") == 4

    def read(folder):
        (path,) = folder.glob("*.json")
        index = json.loads(path.read_text())
        (scenario,) = index["scenarios"]
        return index, scenario, (folder / scenario["path"]).read_text().splitlines()

    (index, scenario, lines), theirs = read(tmp_path / "ours/variant-1"), read(tmp_path / "theirs")
    assert index.keys() == theirs[0].keys()
    assert scenario.keys() == theirs[1].keys()
    assert scenario["runs"][0].keys() == theirs[1]["runs"][0].keys()
    assert lines.count(theirs[2][0]) == 4
    assert [run["instance"] for run in scenario["runs"]] == [1, 1, 2, 2]
    # iohinspector counts a run for each line of evaluation 1.
    firsts = [after for line, after in itertools.pairwise(lines) if line == lines[0]]
    assert firsts == [line for line in lines if line.startswith("1 ")]
    values = [float(line.split()[1]) for line in lines if line != lines[0]]
    assert values[0] == max(values) < float("inf")
    assert lines[-1] == f"200 {float(runs['fun'][3]) - function.optimum.y!r}"
    with pytest.raises(ConfigError, match="not empty"):
        export_iohanalyzer(tmp_path, tmp_path / "ours")


@pytest.mark.parametrize(("best", "other"), [(5 - 1e-12, "1.0"), (3, "3.0")])
def test_exported_errors_are_the_reports_and_never_negative(tmp_path, best, other):
    study = Study(problems=[unknown("p", optimum=5)], budget=100, seeds=2)
    fill(study, tmp_path, lambda run: best if run.replicate == 1 else 6)
    export_iohanalyzer(tmp_path, tmp_path / "ioh")
    (file,) = tmp_path.rglob("*.dat")
    assert re.findall("^100 (.*)", file.read_text(), re.MULTILINE) == ["0.0", other]


def test_only_the_reports_own_old_figures_are_removed(commanded, tmp_path):
    figures = shutil.copytree(commanded[0] / "figures", tmp_path / "figures")
    (figures / "ecdf-2024.svg").write_bytes((figures / "ecdf.svg").read_bytes())
    (figures / "effects-2.svg").write_text("<svg/>")
    assert (figures / "heatmap.svg").exists()
    fill(Study(problems=[unknown("a")], seeds=2), tmp_path, noise).write_report(tmp_path)
    assert (figures / "ecdf-2024.svg").exists() and (figures / "effects-2.svg").exists()
    assert not [*figures.glob("heatmap.*")]


@pytest.mark.parametrize("name", ["table.tex", "errors.csv", "figures/convergence.pdf"])
def test_a_new_study_does_not_overwrite_the_users_file(tmp_path, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("mine")
    for _ in range(2):
        with pytest.raises(ConfigError, match=f"would overwrite .*{name}"):
            Study(problems=[unknown("a")], budget=10, seeds=1).run(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_the_users_files_beside_a_report_of_0_1_0_are_not_overwritten(tmp_path):
    results = fill(Study(problems=[unknown("a")], seeds=2), tmp_path, noise)
    (tmp_path / "summary.json").write_text('{\n "format": 1\n}')
    (tmp_path / "errors.tex").write_text("mine")
    with pytest.raises(ConfigError, match="would overwrite .*errors.tex"):
        results.write_report(tmp_path)
    assert (tmp_path / "errors.tex").read_text() == "mine"
