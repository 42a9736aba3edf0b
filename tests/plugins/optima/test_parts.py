"""The archive and the choice of starts, against plain loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffolve import Box, Points
from diffolve_optima.archive import Archive, Minimum
from diffolve_optima.local import Taboo
from diffolve_optima.starts import Sample


def box_of(widths, periodic=False):
    none = np.zeros(len(widths), bool)
    return Box(np.zeros(len(widths)), np.array(widths, float), none, periodic=none | periodic)


def minimum(f, x=0.0):
    return Minimum(np.array([x]), f, margin=1e-9, blur=1e-3, valley=False)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    values=st.lists(st.integers(-20, 20), min_size=1, max_size=30, unique=True),
    within=st.none() | st.sampled_from([0.5, 3.0, 10.0]),
    size=st.integers(1, 8),
)
def test_the_archive_keeps_the_best_in_any_order(values, within, size):
    archive = Archive(within, size, np.empty((0, 1)))
    for f in values:
        archive.add(minimum(f, x=f), [])
    wanted = [f for f in sorted(values) if within is None or f <= min(values) + within][:size]
    assert [each.f for each in archive.minima] == wanted == archive.x[:, 0].tolist()


def test_a_terrace_above_two_minima_leaves_both():
    archive = Archive(None, 10, np.empty((0, 1)))
    archive.add(minimum(0.0), [])
    archive.add(minimum(1.0), [])
    archive.add(minimum(2.0), list(archive.minima))
    assert [each.f for each in archive.minima] == [0, 1]


@pytest.mark.parametrize("periodic", [False, True])
def test_the_starts_are_the_points_that_beat_their_three_neighbours(periodic):
    rng, widths = np.random.default_rng(0), np.array([1e-3, 1e3])
    shares, f = rng.random((60, 2)), rng.random(60)
    f[:5] = np.inf
    expected = []
    for row in np.argsort(f):
        steps = abs(shares - shares[row])
        steps = np.minimum(steps, 1 - steps) if periodic else steps
        neighbours = np.argsort(np.linalg.norm(steps, axis=1))[1:4]
        if all(f[row] < f[other] for other in neighbours):
            expected.append(shares[row] * widths)
    box, sample = box_of(widths, periodic), Sample(60)
    sample.add(Points(shares * widths, f, f))
    sample.refill(box, np.empty((0, 2)))
    starts = [sample.next_start(box)[0] for _ in range(len(sample.queue))]
    assert np.array_equal(starts, expected)


def test_a_taboo_ranks_the_samples_in_its_balls_last():
    taboo, x = Taboo(np.array([[5.0]]), radius=0.2, until=0.0), np.array([[5, 4, 9, 1.0]]).T
    assert taboo.reorder(box_of([10]), x, np.array([0, 1, 3, 2])).tolist() == [3, 2, 1, 0]
