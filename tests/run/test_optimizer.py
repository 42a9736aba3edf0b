"""The contract of `Optimizer.ask` and `Optimizer.tell`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffolve import Optimizer, PluginError, minimize
from support.runs import B2, assert_same_run, finish, sph


def started(budget=40, **parts):
    return Optimizer(B2, config={"population": 6, **parts}, budget=budget, seed=1)


@given(st.data(), st.sampled_from(["deferred", "immediate"]), st.booleans())
def test_telling_in_pieces_equals_minimize(data, update, constrained):
    optimizer = started(update=update)
    while not optimizer.done:
        points = optimizer.ask()
        k = data.draw(st.integers(1, len(points)))
        optimizer.tell(sph(points[:k]), 1 - points[:k, :1] if constrained else None)
        if k < len(points):
            np.testing.assert_array_equal(optimizer.ask(), points[k:])
    constraints = [lambda x: 1 - x[0]] * constrained
    whole = minimize(sph, B2, config=optimizer.config, constraints=constraints)
    assert_same_run(optimizer.result(), whole)


def test_values_may_come_in_any_order():
    shuffled, plain = started(), started()
    while not shuffled.done:
        trials = shuffled.suggest(100)
        for id, x in zip(trials.ids[::-1], trials.x[::-1], strict=True):
            shuffled.tell([sph(x)], ids=[id])
    finish(plain)
    assert_same_run(shuffled.result(), plain.result())


def test_asking_twice_gives_the_same_points_even_if_the_first_were_edited():
    optimizer = started()
    first = optimizer.ask()
    kept, first[:] = first.copy(), 0
    np.testing.assert_array_equal(optimizer.ask(), kept)


def test_batch_sizes():
    assert [len(batch) for batch in finish(started(15))] == [6, 6, 3]
    assert [len(batch) for batch in finish(started(9, update="immediate"))] == [6, 1, 1, 1]


def test_the_result_counts_what_was_told_so_far():
    optimizer = started()
    assert (optimizer.result().nfev, optimizer.result().feasible) == (0, False)
    points = optimizer.ask()
    optimizer.tell([3, np.nan, 2])
    for result in (optimizer.result(), optimizer.result()):
        assert (result.nfev, result.nfailed, result.fun, result.stop_reason) == (3, 1, 2, None)
        np.testing.assert_array_equal(result.x, points[2])


@pytest.mark.parametrize(
    "arguments",
    [
        {"values": np.ones(7)},
        {"values": np.ones((6, 2))},
        {"values": [1, None]},
        {"values": ["1"]},
        {"values": np.ones(6), "inequalities": np.ones((5, 1))},
        {"values": np.ones(6), "inequalities": np.ones((6, 1))},
        {"values": [1, 2], "ids": [6, 6]},
        {"values": [1], "ids": [12]},
        {"values": [1], "ids": [5]},
        {"values": [1, 2], "ids": [6, -1]},
        {"values": [1], "ids": [6.0]},
    ],
)
def test_a_refused_call_changes_nothing(arguments):
    troubled, plain = started(), started()
    troubled.tell(sph(troubled.ask()))
    troubled.ask()
    with pytest.raises((TypeError, ValueError)):
        troubled.tell(**arguments)
    finish(troubled), finish(plain)
    assert_same_run(troubled.result(), plain.result())


def test_calls_out_of_turn_are_refused():
    optimizer = started()
    values = sph(optimizer.ask())
    optimizer.tell(values)
    with pytest.raises(RuntimeError, match="before ask"):
        optimizer.tell(values)
    finish(optimizer)
    with pytest.raises(RuntimeError, match="done"):
        optimizer.ask()


def test_violation_sums_inequalities_and_equalities_beyond_the_tolerance():
    optimizer = Optimizer(B2, budget=1, equality_tolerance=0.25)
    optimizer.ask()
    optimizer.tell([1.0], inequalities=[[2, -9]], equalities=[[-1, 0.25]])
    assert optimizer.result().violation == 2.75


def test_the_answer_is_feasible_first_then_least_violating_then_lowest():
    optimizer = started()
    for f, g, best in [(np.nan, 0, np.inf), (1, 3, 1), (5, 2, 5), (4, 2, 4), (9, 0, 9), (0, 1, 9)]:
        optimizer.ask()
        optimizer.tell([f], [[g]])
        assert optimizer.result().fun == best


def test_constraints_may_first_appear_after_a_batch_that_failed_entirely():
    optimizer = started(600)
    optimizer.tell(np.full(len(optimizer.ask()), np.nan))
    while not optimizer.done:
        points = optimizer.ask()
        optimizer.tell(sph(points), 1 - points[:, :1])
    result = optimizer.result()
    assert (result.nfev, result.nfailed, result.feasible) == (600, 6, True)


def test_a_run_that_a_plugin_broke_does_not_pass_for_finished():
    optimizer = started(mutation=lambda: 1 / 0)
    with pytest.raises(PluginError):
        finish(optimizer)
    assert not optimizer.done or optimizer.result().stop_reason is not None
