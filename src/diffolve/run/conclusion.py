"""Makes the result of a run."""

import copy
import math
from typing import Any, TypeVar

import numpy as np

from diffolve.authoring import Best
from diffolve.config.config import Config
from diffolve.defaults.error_bars import ErrorBars
from diffolve.defaults.race import Race
from diffolve.engine.search import Search
from diffolve.engine.tally import Tally
from diffolve.results.front import Front
from diffolve.results.result import FitResult, Result
from diffolve.run.archive import Archive
from diffolve.run.ledger import Ledger, constraints_at_best
from diffolve.run.uncertainty import uncertainty_of
from diffolve.space.space import Space
from diffolve.space.values import labels

_Component = TypeVar("_Component")


def result_of(
    space: Space, config: Config, search: Search, tally: Tally, nfev: int, ledger: Ledger
) -> Result:
    run = search.run
    best, history, sign = tally.best, tally.history, search.goal.sign
    if history and history[-1][0] < nfev:
        history = [*history, (nfev, best.f)]
    assert config.seed is not None
    names, row = labels(ledger.names), constraints_at_best(tally)
    outputs, more = ledger.outputs.get(tally.best_id, {}), dict[str, Any]()
    if run.noisy:
        more["fun_error"], race = math.nan, _component(search, Race)
        if run.closing and (winner := race.winner) and winner.count:
            row, more["fun_error"] = winner.mean[1:], race.error_of(winner)
            violation = tally.columns(row[None], run.equality_tolerance)["violation"].item()
            best = Best(winner.x, winner.mean.item(0), violation, run.generation)
            outputs = next(reversed(ledger.outputs.values()), {})
    x = space.decode(best.x[None])[0] if nfev else best.x.copy()
    if run.least_squares:
        slopes = _component(search, ErrorBars).slopes if run.closing else None
        more = uncertainty_of(space, x, best.f, slopes)._asdict()
    excess = np.append(
        row[: len(ledger.names[0])], abs(row[len(ledger.names[0]) :]) - run.equality_tolerance
    )
    return (FitResult if run.least_squares else Result)(
        **more,
        x=x,
        fun=sign * best.f,
        nfev=nfev,
        nit=run.generation,
        nfailed=tally.nfailed,
        feasible=best.feasible,
        violation=best.violation,
        stop_reason=run.stop_reason,
        seed=config.seed,
        config=config,
        history=np.array(history).reshape(-1, 2) * [1, sign],
        population=space.decode(run.population.x),
        population_values=sign * run.population.f,
        params=space.params(x) if space.variables and nfev else None,
        constraints=dict(zip(names, row.tolist(), strict=True)),
        violated=tuple(name for name, met in zip(names, excess <= 0, strict=True) if not met),
        outputs=copy.deepcopy(outputs),
        traces=search.traces.tables(),
        outline=space.outline,
    )


def front_of(
    space: Space,
    config: Config,
    search: Search,
    tally: Tally,
    nfev: int,
    ledger: Ledger,
    archive: Archive,
) -> Front:
    from diffolve.storage.rows import RecordColumns

    run, names, m = search.run, labels(ledger.names), search.run.objectives
    rows, x, table = np.zeros(0, np.intp), np.empty((0, space.dim)), np.empty((0, len(names)))
    if archive.outputs:
        points = archive.points()
        # A noisy function may have given one point several places.
        rows = np.sort(np.unique(np.nan_to_num(space.decode(points.x)), True, axis=0)[1])
        if len(rows) > run.front_size:
            rows = rows[search.survivors(points.take(rows), run.front_size)]
        rows = rows[np.lexsort(archive.tables[0][rows, :m].T[::-1])]
        x, table = space.decode(points.x[rows]), archive.tables[0][rows]
    assert config.seed is not None
    return Front(
        x=x,
        fun=table[:, :m].copy(),
        objectives=dict(search.goal.objectives),
        params=[*map(space.params, x)] if space.variables else None,
        constraints=dict(zip(names[m:], table.T[m:].copy(), strict=True)),
        outputs=[copy.deepcopy(archive.outputs[row] or {}) for row in rows],
        feasible=len(rows) > 0,
        violation=tally.best.violation if tally.best.f < math.inf else math.inf,
        nfev=nfev,
        nit=run.generation,
        nfailed=tally.nfailed,
        stop_reason=run.stop_reason,
        seed=config.seed,
        config=config,
        traces=search.traces.tables(),
        outline=space.outline,
        layout=RecordColumns(space),
    )


def _component(search: Search, kind: type[_Component]) -> _Component:
    return next(each for each in search.hooks.components if isinstance(each, kind))
