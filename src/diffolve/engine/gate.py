"""The one place that every point passes: it holds the budget, counts, and records the best."""

import copy
import math

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, locked
from diffolve.authoring.points import Points
from diffolve.authoring.run import Best, Run, writable
from diffolve.engine.batch import Batch

# The history keeps one entry for each 3% step in evaluations: under 1,000 at the largest budget.
_HISTORY_STEPS_PER_E_FOLD = 30


@attrs.define(eq=False)
class Gate:
    run: Run
    batch: Batch | None = None
    inequality_count: int = 0
    equality_count: int = 0
    history: list[tuple[int, float]] = attrs.field(factory=list)

    def admit(self, x: Floats) -> None:
        """Open a batch of read-only points, known to be in the box, cut to the budget."""
        remaining = self.run.budget - self.run.nfev
        self.batch = Batch(x) if len(x) <= remaining else Batch(x[:remaining], x[remaining:])

    def raise_budget(self, budget: int) -> None:
        """Also admit the points of the open batch that the old budget cut off."""
        writable(self.run).update(budget=budget, stop_reason=None)
        cut = self.batch
        if cut is not None and cut.beyond is not None:
            self.admit(locked(np.concatenate([cut.x, cut.beyond])))
            assert self.batch is not None
            self.batch.take_over(cut)

    def close(self) -> Points:
        """Count the finished batch and return its points, keyed by their values."""
        batch, run = self.batch, self.run
        assert batch is not None and batch.values is not None
        self.batch = None
        f = batch.values
        best = int(f.argmin()) if len(f) > 1 else 0
        value = f.item(best)
        if value != value:  # argmin finds NaN first
            failed = np.isnan(f)
            writable(run)["nfailed"] += int(np.count_nonzero(failed))
            f = np.where(failed, np.inf, f)
            best = int(f.argmin())
            value = f.item(best)
        columns, violation = {}, 0.0
        if run.constrained:
            columns = self._constraint_columns(batch)
            best = int(np.lexsort((f, columns["violation"], f == np.inf))[0])
            value, violation = f.item(best), columns["violation"].item(best)
        old = run.best
        rank = (value == math.inf, violation, value)
        if rank < (old.f == math.inf, old.violation, old.f) or not run.nfev:
            self._record(batch.x, best, value, violation)
        writable(run)["nfev"] += len(f)
        return Points(batch.x, locked(f), f, columns)

    def with_told_part(self) -> "Gate":
        """A stand-in that has also counted the values told so far for the open batch."""
        told = self.batch and self.batch.told_part()
        if told is None:
            return self
        gate = attrs.evolve(self, run=copy.copy(self.run), batch=told, history=[*self.history])
        gate.close()
        return gate

    def _constraint_columns(self, batch: Batch) -> dict[str, Floats]:
        table = batch.constraints
        if table is None:
            table = np.full((len(batch.x), self.inequality_count + self.equality_count), np.nan)
        g, h = table[:, : self.inequality_count], table[:, self.inequality_count :]
        with np.errstate(over="ignore"):
            violation = np.maximum(g, 0).sum(axis=1)
            violation += np.maximum(abs(h) - self.run.equality_tolerance, 0).sum(axis=1)
        violation[np.isnan(violation)] = np.inf
        return {"violation": locked(violation), "inequalities": locked(g), "equalities": locked(h)}

    def _record(self, x: Floats, row: int, f: float, violation: float) -> None:
        run = self.run
        generation = run.generation + 1 if len(run.population.f) else run.generation
        writable(run)["best"] = Best(locked(x[row].copy()), f, violation, generation)
        nfev = run.nfev + row + 1
        if self.history and _history_step(self.history[-1][0]) == _history_step(nfev):
            self.history.pop()
        self.history.append((nfev, f))


def _history_step(nfev: int) -> int:
    return int(math.log(nfev) * _HISTORY_STEPS_PER_E_FOLD)
