"""A study's runs as arrays by problem, variant and replicate, in one order from best to worst."""

import functools
import math
import typing
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask
from diffolve.study.history import SHARES, evaluations_at
from diffolve.study.layout import Layout, ProblemInfo, VariantInfo, run_key
from diffolve.study.statistics import hypervolume, rank_test
from diffolve.study.store import RunRecord, Store

_CHECKPOINTS = 50
_ROUNDING = 16 * np.finfo(float).eps
_USUAL_PRECISION = 1e-8
_SHARE_OF_START = 1e-9
_VIOLATION_DIGITS = 8
_BULKY = ("x", "trace", "snapshots", "witnesses", "fronts")


@attrs.frozen
class ErrorOrigin:
    """The value from which a problem's errors are measured, signed so that lower is better."""

    value: float
    is_optimum: bool
    """Whether `value` is the stated optimum, and not the best value that the study found."""
    tolerance: float
    """The error at which a run has reached the target, and the step at which runs tie."""
    negligible: float
    """The largest error that tables give as 0."""


@attrs.frozen(slots=False, eq=False, kw_only=True)
class StudySample:
    """A study's stored runs. Unless noted, each array is (problems, variants, replicates)."""

    rows: list[dict[str, Any]]
    """Each stored run's fields, with its index in the arrays under `at`."""
    order: Floats
    """Each run's place on its problem: lower is better, equal is a tie, and NaN is a missing run.
    """
    measure: str = "result"
    """What `order` goes by: "result", "speed" or "anytime"."""
    value: Floats
    """The final value, where lower is better; inf if infeasible."""
    error: Floats
    """The final value's distance from its problem's `ErrorOrigin`."""
    hits: Floats
    """The evaluations until the target was reached, or inf. NaN without an optimum or a curve."""
    valueless: Mask
    """Which runs raised an error, or found no value."""
    origins: list[ErrorOrigin]
    """What each problem's errors are measured from."""
    references: dict[int, list[float] | None]
    """The reference point of each problem with several objectives."""
    shares: Floats
    """The checkpoints, as shares of the budget that are evenly spaced on a log scale."""
    curves: Floats
    """The error at each checkpoint, along a fourth axis. NaN for a published or measured run."""
    earlier: dict[float, "StudySample"] = attrs.field(factory=dict)
    """For each share in `errors_at`, a copy with the `value`, `error` and `order` at that share."""

    @functools.cached_property
    def has_curve(self) -> Mask:
        return ~np.isnan(self.curves[..., 0])

    @functools.cached_property
    def present(self) -> Mask:
        return ~np.isnan(self.order)

    @functools.cached_property
    def standing(self) -> Floats:
        """The share of the problem's other runs that a run beats, with ties as halves."""
        flat = self.order.reshape(len(self.order), -1)
        ranks = rank_test.ranks(flat).reshape(self.order.shape)
        counts = self.present.sum(axis=(1, 2), keepdims=True)
        beaten: Floats = 0.5 + ((counts + 1) / 2 - ranks) / np.maximum(counts - 1, 1)
        return beaten

    @functools.cached_property
    def trace_names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row["traces"]))

    def trace(self, name: str) -> Floats:
        """A trace of every run, with the steps of `SHARES` along a fourth axis; NaN if absent."""
        values = np.full((*self.order.shape, len(SHARES)), np.nan, np.float32)
        for row in self.rows:
            values[row["at"]] = row["traces"].get(name, np.nan)
        return typing.cast(Floats, values)

    def without_valueless(self) -> "StudySample":
        """A copy whose order treats the runs without a value as missing."""
        return attrs.evolve(self, order=np.where(self.valueless, np.nan, self.order))

    def by_speed(self) -> "StudySample":
        """A copy that orders runs by `hits`, and leaves out the problems that no run solved."""
        solved = np.isfinite(self.hits).any(axis=(1, 2), keepdims=True)
        return attrs.evolve(self, order=np.where(solved, self.hits, np.nan), measure="speed")


def gather_all(store: Store, layout: Layout) -> StudySample:
    return gather(
        store, layout.problems, layout.variants, layout.seeds, layout.master_seed, layout.precision
    )


def gather(
    store: Store,
    problems: Sequence[ProblemInfo],
    variants: Sequence[VariantInfo],
    seeds: int,
    master_seed: int,
    precision: float | None,
    first_replicate: int = 1,
) -> StudySample:
    published = [len(runs) for variant in variants for runs in variant.published.values()]
    shape = (len(problems), len(variants), max([seeds, *published]))
    budget = min(problem.budget for problem in problems)
    shares = np.geomspace(min(max(1e-3, 100 / budget), 0.1), 1, _CHECKPOINTS)
    value, violation, start, order, error, hits = np.full((6, *shape), np.nan)
    curves = np.full((*shape, _CHECKPOINTS), np.nan)
    earlier = {share: np.full(shape, np.nan) for each in problems for share in each.errors_at}
    rows, origins, references = [], [], {}
    for p, problem in enumerate(problems):
        sign, progress = -1 if problem.maximize else 1, {}
        run_seeds, runs = {}, {}
        for v, r in np.ndindex(len(variants), seeds):
            if found := store.find(run_key(problem, variants[v], master_seed, first_replicate + r)):
                run_seeds[p, v, r], runs[p, v, r] = found
        for v, variant in enumerate(variants):
            for r, numbers in enumerate(variant.published.get(problem.name, ())):
                runs[p, v, r] = _published_run(*numbers)
        if problem.objectives and not problem.measure:
            runs, references[p] = hypervolume.scored(problem, runs)
        for at, run in runs.items():
            value[at] = np.inf if run.fun is None else sign * run.fun
            violation[at] = np.inf if run.violation is None else run.violation
            start[at] = sign * run.trace[0, 1] if len(run.trace) else np.nan
            if at in run_seeds and not problem.measure:
                progress[at] = run.trace[:, 0], sign * run.trace[:, 1]
                for share in problem.errors_at:
                    then = run.value_after(evaluations_at(share, problem.budget), sign * np.inf)
                    earlier[share][at] = np.nan if then is None else sign * then
            kept = attrs.asdict(run, recurse=False, filter=lambda f, _: f.name not in _BULKY)
            rows.append({"at": at, "seed": run_seeds.get(at), **kept})
        with np.errstate(over="ignore"):
            origin = _origin(problem, value[p][violation[p] == 0], start[p], precision)
            error[p] = np.where(violation[p] > 0, np.inf, value[p] - origin.value) + 0.0
            for at, (spent, best) in progress.items():
                errors = best - origin.value
                reached = spent.searchsorted(np.rint(shares * problem.budget), side="right")
                curves[at] = np.append(np.inf, errors)[reached]
                if origin.is_optimum:
                    hits[at] = spent[errors <= origin.tolerance].min(initial=np.inf)
        order[p] = _order(value[p], error[p], violation[p], origin.tolerance, precision)
        origins.append(origin)
    sample = StudySample(
        rows=rows,
        order=order,
        value=np.where(violation > 0, np.inf, value),
        error=error,
        hits=hits,
        valueless=value == np.inf,
        origins=origins,
        references=references,
        shares=shares,
        curves=curves,
    )
    return attrs.evolve(sample, earlier={s: _with_values(sample, v) for s, v in earlier.items()})


def _with_values(sample: StudySample, value: Floats) -> StudySample:
    """A copy of the sample whose runs have these values, which are inf where none is feasible."""
    with np.errstate(over="ignore"):
        error = value - np.array([origin.value for origin in sample.origins])[:, None, None]
    order = [
        _order(value[p], error[p], np.zeros(value[p].shape), origin.tolerance, None)
        for p, origin in enumerate(sample.origins)
    ]
    return attrs.evolve(sample, value=value, error=error, order=np.array(order))


def _published_run(fun: float, violation: float) -> RunRecord:
    feasible = math.isfinite(fun) and not violation
    return RunRecord(fun=fun, violation=violation, feasible=feasible, stop_reason="published")


def _origin(
    problem: ProblemInfo, feasible: Floats, starts: Floats, precision: float | None
) -> ErrorOrigin:
    def origin_at(value: float, is_optimum: bool) -> ErrorOrigin:
        if precision is None:
            step = _default_precision(problem, starts - value)
        else:
            step = precision * (min(abs(value), 1.0) if problem.optimum is None else 1)
        rounding = float(_ROUNDING * abs(value))
        tolerance = max(step, rounding)
        # Only where a competition or the user has said so is a small error none at all.
        agreed = precision is not None or problem.function_id is not None
        return ErrorOrigin(value, is_optimum, tolerance, tolerance if agreed else rounding)

    found = feasible[np.isfinite(feasible)]
    if problem.optimum is not None:
        origin = origin_at(-problem.optimum if problem.maximize else problem.optimum, True)
        if not (found < origin.value - origin.tolerance).any():
            return origin
    return origin_at(min(found.tolist(), default=0.0), False)


def _default_precision(problem: ProblemInfo, starting_errors: Floats) -> float:
    """The precision of a problem for which the study states none: 1e-8, or less at a small scale.

    It never grows with the scale. A huge starting error may only mean steep walls, and a share of
    it would pass poor runs as solved. A suite that numbers its functions, as BBOB and CEC do, is
    scaled for 1e-8. The precision is a power of ten, since runs note exactly when they reach those.
    """
    if problem.function_id is not None:
        return _USUAL_PRECISION
    errors = starting_errors[starting_errors > 0]
    typical = float(np.median(errors)) if len(errors) else 0.0
    step = min(_USUAL_PRECISION, _SHARE_OF_START * typical)
    return step and float(f"1e{math.floor(math.log10(step))}")


def _order(
    value: Floats, error: Floats, violation: Floats, step: float, precision: float | None
) -> Floats:
    """Each run's place: feasible ones by value, then others by violation, then valueless ones."""
    with np.errstate(all="ignore"):
        steps = np.where(abs(error) <= step, 0.0, np.rint(error / step))
        # Far from the origin, the subtraction may have lost digits that the values still have.
        exact = ~(abs(steps) < 2**50)
        if precision is None:
            mantissa, exponent = np.frexp(violation)
            rounded = np.ldexp(mantissa.round(_VIOLATION_DIGITS), exponent)
        else:
            rounded = np.rint(violation / precision) if precision else violation
    kind = np.select([value == np.inf, violation > 0], [2, 1], 0)
    first = np.select([kind == 0, kind == 1], [steps, rounded], 0.0)
    second = np.where((kind == 0) & exact, value, 0.0)
    present = ~np.isnan(value)
    order = np.full(value.shape, np.nan)
    order[present] = rank_test.places(kind[present], first[present], second[present])
    return order
