"""Going on with a store that diffolve 0.1.0 wrote, whose identities cannot be computed again.

A stored run is adopted where it can be shown to be a run that the study wants: it is copied under
the new key, and gains witnesses. Its seed follows from the problem's name, the resolved algorithm
and the replicate, and so finds it. Its points must have their stored values. And the first
population, drawn again from the seed, must give the first row of the trace, which shows that the
box and the sense are the same. Once a run has been adopted or done anew, the old one is not looked
at again.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from diffolve import defaults
from diffolve.authoring import Floats
from diffolve.config.config import Config, given_settings, with_defaults
from diffolve.config.parts import Part
from diffolve.config.references import is_reference
from diffolve.config.values import plain
from diffolve.errors import ConfigError
from diffolve.run.driver import Driver
from diffolve.space.goal import Goal
from diffolve.study.cases import StudyProblem, task_of
from diffolve.study.layout import Layout, run_key, to_json
from diffolve.study.path import Route
from diffolve.study.plan import Plan, Trial
from diffolve.study.running.recognition import Ask, Check
from diffolve.study.store import RunRecord, Store
from diffolve.study.variants import VariantMaker

_VERSION = "0.1.0"
_IS_OLD = f"""(versions LIKE '%"diffolve": "{_VERSION}"%'
    AND key NOT IN (SELECT key FROM witnesses))"""
_OLD_DEFAULTS = {slot: defaults.ALGORITHM[slot] for slot in defaults.RESCUE}
_CHANGED_CODE = ("diffolve_auto.", "diffolve_classic.stopping:Spread")
_UNCHANGED_BASELINES = ("random", "pso")
_REPLAYS = 2
_MOST_REASONS = 8


def is_old(layout: Layout | None) -> bool:
    return layout is not None and layout.variants[0].versions.get("diffolve") == _VERSION


def with_stored_defaults(plan: Plan, kept: Store) -> Plan:
    """In a folder that 0.1.0 began, a config without a preset keeps that version's default."""
    if not kept.query(f"SELECT 1 FROM runs WHERE {_IS_OLD} LIMIT 1"):
        return plan

    def as_then(config: Any) -> Any:
        return (
            config if "preset" in given_settings(config) else with_defaults(config, _OLD_DEFAULTS)
        )

    source, maker = plan.source, VariantMaker()
    if isinstance(source, Route):
        route = Route(as_then(source.base), as_then(source.target), source.validator)
        return attrs.evolve(plan, source=route)
    variants = [maker.make(as_then(v.method), v.info.name, v.info.levels) for v in source.variants]
    return attrs.evolve(plan, source=attrs.evolve(source, variants=variants))


@attrs.frozen
class _OldRun:
    key: str
    config: str
    versions: str


class Adoption:
    def __init__(self, plan: Plan, kept: Store, ask: Ask) -> None:
        self._plan, self._kept, self._ask = plan, kept, ask
        self._old: dict[tuple[str, int], _OldRun] = {}
        self._named: set[tuple[str, str, int]] = set()
        self._adopted, self._refused = 0, Counter[str]()
        columns = "key, problem, variant, replicate, seed, config, versions"
        rows = kept.query(f"SELECT {columns} FROM runs WHERE {_IS_OLD} ORDER BY rowid")
        if not rows:
            return
        settled = set(kept.query(f"SELECT problem, seed FROM runs WHERE NOT {_IS_OLD}"))
        settled_names = set(
            kept.query(f"SELECT problem, variant, replicate FROM runs WHERE NOT {_IS_OLD}")
        )
        layout = kept.layout()
        for key, problem, variant, replicate, seed, config, versions in rows:
            if (problem, seed) not in settled and not _outdated(
                layout, key, problem, variant, replicate
            ):
                self._old[problem, seed] = _OldRun(key, config, versions)
                self._named |= {(problem, variant, replicate)} - settled_names

    def adopt(self, missing: Sequence[Trial]) -> bool:
        """Store the old runs that are shown to be among these, and say whether there are any."""
        shown = self.shown(missing)
        if shown:
            self._kept.add(
                (self._plan.columns(trial) | {"versions": old.versions}, outcome)
                for trial, (old, outcome) in shown.items()
            )
        self._adopted += len(shown)
        return bool(shown)

    def shown(self, missing: Sequence[Trial]) -> dict[Trial, tuple[_OldRun, RunRecord]]:
        """Each old run is considered once."""
        found: dict[StudyProblem, dict[Trial, tuple[_OldRun, RunRecord]]] = {}
        for trial in missing if self._old else ():
            problem, variant = trial.case.info.name, trial.variant.info.name
            old = self._old.pop((problem, self._plan.seed(trial)), None)
            named = (problem, variant, trial.replicate) in self._named
            self._named.discard((problem, variant, trial.replicate))
            if old and (stored := self._kept.find(old.key)):
                if reason := _objection(trial, old, stored[1]):
                    self._refused[reason] += 1
                else:
                    found.setdefault(trial.case, {})[trial] = old, stored[1]
            elif named and (self._plan.design != "path" or variant == "base"):  # steps are guessed
                self._refused[f"variant {variant!r} has other parts, options or seeds"] += 1
        return dict(item for each in found.items() for item in self._verified(*each).items())

    def _verified(
        self, case: StudyProblem, runs: dict[Trial, tuple[_OldRun, RunRecord]]
    ) -> dict[Trial, tuple[_OldRun, RunRecord]]:
        """All of a problem's runs with their witnesses, the replayed ones first; or none."""
        points = {trial: [(run.x, np.array([run.fun]))] for trial, (_, run) in runs.items()}
        replays: list[Any] = []
        for trial, (_, run) in runs.items():
            if len(replays) < _REPLAYS and isinstance(trial.variant.method, Config):
                seed, (nfev, value) = self._plan.seed(trial), run.trace[0]
                batch = _first_population(trial, seed)
                if nfev <= len(batch):
                    points[trial].append((batch[int(nfev) - 1], np.array([value])))
                    replays.append((seed, [], [(batch, np.array([value]))]))
        name, reason = case.info.name, "no run shows its box"
        if replays:
            best = [each[0] for each in points.values()]
            others = [witness for each in points.values() for witness in each[1:]]
            verdict = self._ask(case, Check([(replays[0][0], best, others), *replays]))
            if verdict.failure:
                raise ConfigError(
                    f"the runs that diffolve {_VERSION} stored for problem {name!r} cannot be "
                    f"checked, since it fails at their points: {verdict.failure}. They are kept. "
                    "Run the study again when it works, or use another folder."
                )
            if not verdict.difference:
                tables = {t: np.array([*map(np.concatenate, each)]) for t, each in points.items()}
                return {
                    trial: (runs[trial][0], attrs.evolve(runs[trial][1], witnesses=tables[trial]))
                    for trial in sorted(runs, key=lambda trial: -len(points[trial]))
                }
            reason = "its values, box or sense changed"
        self._refused[f"for problem {name!r}, {reason}"] += len(runs)
        return {}

    def note(self) -> str | None:
        if not (self._adopted or self._refused):
            return None
        text = f"Of the runs that diffolve {_VERSION} stored here, {self._adopted:,} are adopted."
        if self._refused:
            reasons = [f"{why} ({n:,})" for why, n in self._refused.most_common(_MOST_REASONS)]
            more = "; and more" * (len(self._refused) > _MOST_REASONS)
            text += f" {self._refused.total():,} are kept but unused, and done anew: "
            text += f"{'; '.join(reasons)}{more}."
        return f"{text} In this folder, a config without a preset keeps that version's default."


def _outdated(layout: Layout | None, key: str, problem: str, variant: str, replicate: int) -> bool:
    """Whether 0.1.0 itself had stopped using this run. A path's candidates are in no layout."""
    if layout is None or not is_old(layout) or layout.design == "path":
        return False
    problems = [each for each in layout.problems if each.name == problem]
    variants = [each for each in layout.variants if each.name == variant]
    return bool(problems and variants) and key != run_key(
        problems[0], variants[0], layout.master_seed, replicate
    )


def _objection(trial: Trial, old: _OldRun, run: RunRecord) -> str | None:
    """Why this run cannot be shown to be the one that is wanted, whatever its points give."""
    problem, method, config = trial.case.info, trial.variant.method, json.loads(old.config)
    task, versions = task_of(trial.case.problem), json.loads(old.versions)
    of_problem, of_variant = f"problem {problem.name!r}", f"variant {trial.variant.info.name!r}"
    if not len(run.trace) and not task.constraints:
        return "they had found no value"
    if task.constraints or task.space.box.unordered.any():
        return f"{of_problem} has constraints or a Choice, whose search has changed"
    if task.space.x0 is not None:
        return f"{of_problem} has an x0, which was not stored"
    if (config["budget"], len(run.x)) != (problem.budget, problem.dim):
        return f"{of_problem} has another budget or number of variables"
    if not ((task.space.lower <= run.x) & (run.x <= task.space.upper)).all():
        return f"for {of_problem}, they lie outside its box"
    parts = method.parts if isinstance(method, Config) else ()
    if not all(map(_is_fully_stored, parts)):
        return f"{of_variant} has code of your own, which was not stored"
    if to_json(config["algorithm"]) != to_json(trial.variant.info.algorithm):
        return f"{of_variant} has other parts, options or seeds"
    targets = [part.entry.target for part in parts if part.entry]
    if any(target.startswith(_CHANGED_CODE) for target in targets) or (
        not parts and method not in _UNCHANGED_BASELINES
    ):
        return f"{of_variant} behaves differently now"
    for package, version in trial.versions.items():
        if package not in ("diffolve", "numpy", "scipy") and versions.get(package) != version:
            return f"{package} has another version"
    return None


def _is_fully_stored(part: Part) -> bool:
    def is_data(value: Any) -> bool:
        if isinstance(value, list | dict):
            return all(map(is_data, value.values() if isinstance(value, dict) else value))
        if isinstance(value, str):
            return not is_reference(value)
        return value is None or isinstance(value, int | float)

    return part.entry is not None and is_data(plain(part.options))


def _first_population(trial: Trial, seed: int) -> Floats:
    problem, space = trial.case.info, task_of(trial.case.problem).space
    config = Config(trial.variant.method, budget=problem.budget, seed=seed)
    return Driver(space, config, Goal(problem.maximize)).ask()
