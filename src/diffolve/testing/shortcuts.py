"""Tests the two promises by which a part lets an immediate update take shortcuts."""

import attrs
import numpy as np

from diffolve.authoring.outcome import params_at
from diffolve.testing.cases import Case


def keeps_its_promises(case: Case) -> None:
    """Raise `AssertionError` if `reads_only_donors` or `rows_at_stake` is untrue in this case."""
    trial, rows = _one_trial(case)
    if rows and _one_trial(case, kept=rows)[0] != trial:
        raise AssertionError(
            "it declares reads_only_donors, but a trial changed with a member that is not its "
            "parent or from `donors`. Pass such rows to donors.use, rank the members only once in "
            "a generation, and leave run.best alone; or drop the declaration."
        )
    if case.part.slot == "selection" and _points(case, True) != _points(case, False):
        raise AssertionError(
            "the run changes where independent trials are judged together. A trial took a row "
            "that rows_at_stake did not give for it, or select judges a batch in another way."
        )


def _one_trial(case: Case, kept: list[int] | None = None) -> tuple[bytes, list[int]]:
    """A trial and the rows that it is said to read, if known. Rows not `kept` change first."""
    optimizer = case.start()
    search = optimizer._driver.search
    while not (search.sweep or optimizer.done):
        case.step(optimizer)
    if not (search.sweep and search.generation and search.hooks.reads_only_donors):
        return b"", []
    run, reads = search.run, search.hooks.reads
    if kept:
        others, store = np.setdiff1d(range(len(run.population)), kept), search.members.store
        elsewhere = run.box.from_unit(np.full(run.dim, 0.3))
        worst = store.key.argmax()
        store.x[others] = elsewhere
        store.f[others], store.key[others] = store.f[worst], store.key[worst]
        search.facts["best"] = attrs.evolve(run.best, x=elsewhere)
    targets, params = search.generation[0][:1], params_at(search.generation[2], slice(1))
    reads.begin(targets, [])
    trial = search.breed(targets, run.population.take(targets), params).tobytes()
    if (rows := reads.end()) is None:
        return trial, []
    return trial, [row for row in rows[0] if row >= 0] + (
        [] if reads.best is None else [reads.best]
    )


def _points(case: Case, joins_trials: bool) -> bytes:
    """All points that the run evaluates, and its last population."""
    optimizer = case.start()
    optimizer._driver.search.joins_trials = joins_trials
    return b"".join(case.finish(optimizer)[:-1])
