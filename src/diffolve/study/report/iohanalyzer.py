"""Writes a study's traces in the folder layout that IOHanalyzer reads."""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from diffolve.errors import ConfigError
from diffolve.study import store
from diffolve.study.layout import Layout, ProblemInfo, VariantInfo, run_key
from diffolve.study.statistics.sample import ErrorOrigin, gather_all
from diffolve.study.store import RunRecord, Store
from diffolve.study.writing import write

_FORMAT_VERSION = "0.3.18"  # of the `ioh` logger whose layout this is
_FIRST_OWN_ID = 1001


class _TracedRun(NamedTuple):
    problem: ProblemInfo
    record: RunRecord
    points: list[tuple[int, float]]
    """Pairs of evaluations and the value to export."""


def export_iohanalyzer(folder: str | os.PathLike[str], target: str | os.PathLike[str]) -> int:
    """Write the study's traces into a new folder for IOHanalyzer, and return their number."""
    target = Path(target)
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise ConfigError(f"{target} is not empty; IOHanalyzer would mix old data with the new")
    written = 0
    with store.reading(Path(folder)) as kept:
        layout = kept.layout()
        if layout is None:
            raise ConfigError(f"the study in {folder} has no runs to export yet")
        if layout.problems[0].objectives:
            raise ConfigError("the export to IOHanalyzer is for studies with one objective")
        if all(problem.measure for problem in layout.problems):
            raise ConfigError("the export to IOHanalyzer needs curves, which a measure lacks")
        origins = gather_all(kept, layout).origins
        functions: dict[int, list[int]] = {}
        for p, problem in enumerate(layout.problems):
            functions.setdefault(problem.function_id or _FIRST_OWN_ID + p, []).append(p)
        for function, problems in functions.items():
            found = [
                [run for p in problems for run in _traced(kept, layout, variant, p, origins[p])]
                for variant in layout.variants
            ]
            firsts = [run.points[0][1] for runs in found for run in runs]
            worst = (min if layout.problems[problems[0]].maximize else max)(firsts, default=0.0)
            # Folders and files are numbered, so that no name of the user's becomes a path.
            for v, (variant, runs) in enumerate(zip(layout.variants, found, strict=True), 1):
                _write_function(runs, worst, variant, function, target / f"variant-{v}")
                written += len(runs)
    return written


def _traced(
    kept: Store, layout: Layout, variant: VariantInfo, p: int, origin: ErrorOrigin
) -> Iterator[_TracedRun]:
    """As in `ioh`, a minimized problem with an optimum gives errors, and any other its values."""
    problem = layout.problems[p]
    for replicate in range(1, layout.seeds + 1):
        found = kept.find(run_key(problem, variant, layout.master_seed, replicate))
        if found and len(found[1].trace):
            spent, values = found[1].trace.T
            if problem.optimum is not None and not problem.maximize:
                values = (values - origin.value).clip(0)
            points = zip(map(int, spent), (values + 0.0).tolist(), strict=True)
            yield _TracedRun(problem, found[1], [*points])


def _write_function(
    traced: list[_TracedRun], worst: float, variant: VariantInfo, function: int, folder: Path
) -> None:
    runs: dict[int, list[dict[str, Any]]] = {}
    lines: dict[int, list[str]] = {}
    for problem, run, trace in traced:
        evaluations, y = next(point for point in trace if point[1] == trace[-1][1])
        trace += [(run.nfev, y)] if trace[-1][0] < run.nfev else []
        if trace[0][0] > 1:
            # iohinspector starts a run at evaluation 1, and cannot space targets up to infinity.
            # The function's worst value credits the run with no progress.
            trace.insert(0, (1, worst))
        lines.setdefault(problem.dim, []).append("evaluations raw_y")
        lines[problem.dim] += [f"{nfev} {value!r}" for nfev, value in trace]
        x = [None if math.isnan(each) else each for each in run.x.tolist()]  # an absent variable
        best = {"evals": evaluations, "y": y, "x": x}
        described = {"instance": problem.instance, "evals": run.nfev, "best": best}
        runs.setdefault(problem.dim, []).append(described)
    if not runs:
        return
    first = traced[0].problem
    paths = {dim: f"data_f{function}/IOHprofiler_f{function}_DIM{dim}.dat" for dim in runs}
    for dim, path in paths.items():
        write(folder / path, "\n".join(lines[dim]) + "\n")
    index = {
        "version": _FORMAT_VERSION,
        "suite": "diffolve",
        "function_id": function,
        "function_name": f"f{function}" if first.function_id else first.name,
        "maximization": first.maximize,
        "algorithm": {"name": variant.name, "info": json.dumps(variant.algorithm)},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": [{"dimension": dim, "path": paths[dim], "runs": runs[dim]} for dim in runs],
    }
    write(folder / f"IOHprofiler_f{function}.json", json.dumps(index, indent=1))
