"""Checks on the arguments of `Optimizer.tell`."""

from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import ArrayLike

from diffolve.authoring.arrays import Floats, Rows
from diffolve.authoring.run import writable
from diffolve.engine.batch import Batch
from diffolve.engine.gate import Gate
from diffolve.space.returns import as_floats


def constraint_table(
    gate: Gate,
    lock: AbstractContextManager[object],
    f: Floats,
    inequalities: ArrayLike | None,
    equalities: ArrayLike | None,
) -> Floats | None:
    """Inequalities, then equalities. The first table makes the run a constrained one.

    `lock` keeps a save in another thread from seeing half of that change.
    """
    run = gate.run
    if inequalities is None and equalities is None and np.isnan(f).all():
        return None
    g = _checked_table(inequalities, "inequalities", len(f))
    h = _checked_table(equalities, "equalities", len(f))
    counts, known = (g.shape[1], h.shape[1]), (gate.inequality_count, gate.equality_count)
    if counts != known:
        told = gate.with_told_part().run
        if run.constrained or told.nfev > told.nfailed:
            raise ValueError(
                f"got {counts[0]} inequalities and {counts[1]} equalities for a point, "
                f"but earlier points had {known[0]} and {known[1]}"
            )
        with lock:
            gate.inequality_count, gate.equality_count = counts
            writable(run)["constrained"] = True
    return np.concatenate([g, h], axis=1) if run.constrained else None


def _checked_table(given: ArrayLike | None, name: str, k: int) -> Floats:
    if given is None:
        return np.empty((k, 0))
    table = as_floats(given, f"tell() got as {name}", "real numbers")
    if table.ndim > 2 or (np.atleast_1d(table).shape[0] != k and (k > 1 or table.ndim == 2)):
        raise ValueError(f"tell() got {name} of shape {table.shape}; expected ({k}, m)")
    return table.reshape(k, table.size // k)


def among_waiting(rows: ArrayLike, k: int, batch: Batch, asked_rows: Rows | None) -> Rows:
    """Where k rows of the latest `ask` stand among the points that still wait."""
    chosen = np.atleast_1d(rows)
    asked = len(batch.x if asked_rows is None else asked_rows)
    valid = chosen.shape == (k,) and (k == 0 or chosen.dtype.kind in "iu")
    if not valid or len(set(chosen.tolist())) < k or ((chosen < 0) | (chosen >= asked)).any():
        raise ValueError(f"rows must be {k} different numbers from 0 to {asked - 1}")
    chosen = chosen.astype(np.intp)
    if batch.waiting is None:
        return chosen
    in_batch = chosen if asked_rows is None else asked_rows[chosen]
    places: Rows = batch.waiting.searchsorted(in_batch)
    repeated = batch.waiting.take(places, mode="clip") != in_batch
    if repeated.any():
        raise ValueError(f"row {chosen[repeated][0]} of the latest ask() has its value already")
    return places
