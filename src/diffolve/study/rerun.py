"""One run of a study, done again in this process, so that an odd result can be looked into.

It has the copies of the problem and the seed that it had on a worker. The store is only read, and
the run is found there by its names, so that it is also compared after an edit or an upgrade.
"""

import contextlib
import os
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from diffolve.config.config import Config
from diffolve.config.names import match
from diffolve.errors import ConfigError
from diffolve.storage.cells import GUARD
from diffolve.study import arguments, store
from diffolve.study.baselines.published import Published
from diffolve.study.baselines.rival import Rival, run_rival
from diffolve.study.cases import as_served_by
from diffolve.study.layout import Layout, run_key
from diffolve.study.measure import score
from diffolve.study.path import Route
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.job import packed, unpacked
from diffolve.study.running.notes import note
from diffolve.study.running.same_run import are_close
from diffolve.study.store import RunRecord
from diffolve.study.variants import Variant

_T = TypeVar("_T")


def find_trial(
    plan: Plan, folder: Path | None, variant: str, problem: str, replicate: int
) -> Trial:
    layout = _layout_in(folder)
    if isinstance(plan.source, Route) and not (layout and layout.design == "path"):
        raise ConfigError("a path's steps follow from its runs, so name the folder that has them")
    steps = {each.name for each in layout.variants} if layout else set()

    def choose(candidates: Sequence[Variant]) -> int:
        return int(np.argmax([each.info.name in steps for each in candidates]))

    variants = {each.info.name: each for each in plan.lay_out_by(choose)[1]}
    if any(isinstance(each, Published) and each.name == variant for each in plan.baselines):
        raise ConfigError(f"{variant!r} has published results, which cannot be run here")
    return plan.trial(
        _named(problem, {case.info.name: case for case in plan.cases}, "problem"),
        _named(variant, variants, "variant"),
        arguments.within(replicate, int, "replicate", 1, plan.seeds),
    )


def rerun(
    plan: Plan,
    folder: Path | None,
    trial: Trial,
    record: str | os.PathLike[str] | None,
    callback: Callable[[Any], object] | None,
) -> Any:
    case, name, seed = trial.case, trial.variant.info.name, trial.seed
    if isinstance(trial.variant.method, Rival) and (record or callback):
        raise ConfigError(f"the baseline {name!r} cannot serve a record or a callback")
    path = None if record is None else Path(record).expanduser().absolute()
    if path and path.exists():
        raise ConfigError(f"the record would overwrite {path}; move it, or use another name")
    stored = _stored(folder, trial)
    result: Any
    value: Any
    problem = packed(case.problem, "problem", case.info.name)
    method = packed(trial.variant.method, "variant", name)
    with (
        _same_generators_afterwards(),
        contextlib.chdir(plan.folder),
        unpacked(problem, method, seed) as (copy, parts),
    ):
        if isinstance(parts, Rival):
            outcome, result = run_rival(parts, copy, case.info.budget, seed)
            value = outcome.fun
        else:
            copy = as_served_by(Config(parts, budget=case.info.budget, seed=seed), copy)
            settings = {"config": parts, "budget": case.info.budget, "seed": seed}
            result = copy.solve(**settings, record=path, callback=callback)
            value = result.fun
            if copy.measure is not None:
                value = score(copy.measure, result) if result.violation < np.inf else np.inf
    if stored and getattr(result, "stop_reason", None) != "callback":
        _compare(stored, value, result.nfev)
    elif folder and not stored:
        note(f"{folder} does not have this run, so there is nothing to compare it with.")
    return result


def _named(name: str, choices: dict[str, _T], what: str) -> _T:
    """The choice of this name, which may have the leading quote that guards it in `runs.csv`."""
    if name not in choices and isinstance(name, str):
        name = name.removeprefix(GUARD)
    return choices[name if name in choices else match(name, choices, what)]


def _layout_in(folder: Path | None) -> Layout | None:
    if folder is None:
        return None
    with store.reading(folder) as kept:
        return kept.layout()


def _stored(folder: Path | None, trial: Trial) -> RunRecord | None:
    """The run that the folder's report shows under this trial's names."""
    if not (folder and (layout := _layout_in(folder))):
        return None
    keys = [
        run_key(problem, variant, layout.master_seed, trial.replicate)
        for problem in layout.problems
        for variant in layout.variants
        if (problem.name, variant.name) == (trial.case.info.name, trial.variant.info.name)
    ]
    with store.reading(folder) as kept:
        found = kept.find(keys[0]) if keys else None
    return found[1] if found else None


def _compare(stored: RunRecord, value: Any, nfev: int) -> None:
    then: Any = stored.fun
    if stored.fronts.size:
        then = stored.fronts[stored.fronts[:, 0] == stored.nfev, 1:]
    if stored.error:
        before = f"failed with {stored.error.splitlines()[0]}"
    elif stored.nfev == nfev and are_close(np.array(then), np.array(value)):
        return
    else:
        before = f"gave {_shown(then)} in {stored.nfev:,} evaluations"
    note(
        f"This run does not repeat the stored one, which {before}. It gave {_shown(value)} in "
        f"{nfev:,} evaluations. The study, its code, its data or a package has changed, or the run "
        "depends on more than its seed."
    )


def _shown(value: Any) -> str:
    return f"a front of {len(value):,} points" if np.ndim(value) else repr(float(value))


@contextlib.contextmanager
def _same_generators_afterwards() -> Iterator[None]:
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
