"""Writes a study's traces in the folder layout that IOHanalyzer reads."""

import itertools
import json
from pathlib import Path
from typing import Any

from diffolve.errors import ConfigError
from diffolve.study import store
from diffolve.study.layout import Layout, ProblemInfo, VariantInfo, run_key
from diffolve.study.report.files import write_text
from diffolve.study.store import Store

_FORMAT_VERSION = "0.3.18"  # of the `ioh` logger whose layout this is
_FIRST_OWN_ID = 1001


def export(source: Path, target: Path) -> int:
    """One folder for each variant. Returns the number of runs that had a trace to write."""
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise ConfigError(f"{target} is not empty; IOHanalyzer would mix old data with the new")
    written = 0
    with store.reading(source) as kept:
        layout = kept.layout()
        if layout is None:
            raise ConfigError(f"the study in {source} has no runs to export yet")
        functions: dict[int, list[ProblemInfo]] = {}
        for number, problem in enumerate(layout.problems, _FIRST_OWN_ID):
            functions.setdefault(problem.function_id or number, []).append(problem)
        # Folders and files are numbered, so that no name of the user's becomes a path.
        for (v, variant), function in itertools.product(enumerate(layout.variants, 1), functions):
            folder = target / f"variant-{v}"
            written += _write(kept, layout, variant, function, functions[function], folder)
    return written


def _write(
    kept: Store,
    layout: Layout,
    variant: VariantInfo,
    function: int,
    problems: list[ProblemInfo],
    folder: Path,
) -> int:
    runs: dict[int, list[dict[str, Any]]] = {}
    lines: dict[int, list[str]] = {}
    for problem, replicate in itertools.product(problems, range(1, layout.seeds + 1)):
        found = kept.find(run_key(problem, variant, layout.master_seed, replicate))
        if found is None or not len(found[1].trace):
            continue
        run = found[1]
        # As `ioh` does, minimized problems are logged by their distance from the optimum.
        offset = 0.0 if problem.maximize else problem.optimum or 0.0
        trace = [(int(nfev), value - offset) for nfev, value in run.trace.tolist()]
        evaluations, y = next(point for point in trace if point[1] == trace[-1][1])
        trace += [(run.nfev, y)] if trace[-1][0] < run.nfev else []
        lines.setdefault(problem.dim, []).append("evaluations raw_y")
        lines[problem.dim] += [f"{nfev} {value!r}" for nfev, value in trace]
        best = {"evals": evaluations, "y": y, "x": run.x.tolist()}
        described = {"instance": problem.instance, "evals": run.nfev, "best": best}
        runs.setdefault(problem.dim, []).append(described)
    if not runs:
        return 0
    paths = {dim: f"data_f{function}/IOHprofiler_f{function}_DIM{dim}.dat" for dim in runs}
    for dim, path in paths.items():
        write_text(folder / path, "\n".join(lines[dim]) + "\n")
    index = {
        "version": _FORMAT_VERSION,
        "suite": "diffolve",
        "function_id": function,
        "function_name": f"f{function}" if problems[0].function_id else problems[0].name,
        "maximization": problems[0].maximize,
        "algorithm": {"name": variant.name, "info": json.dumps(variant.algorithm)},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": [{"dimension": dim, "path": paths[dim], "runs": runs[dim]} for dim in runs],
    }
    write_text(folder / f"IOHprofiler_f{function}.json", json.dumps(index, indent=1))
    return sum(map(len, runs.values()))
