"""Compares the values that some points had earlier with those that they have now.

Workers, checkpoints and studies are all checked here. Values that agree within rounding settle the
matter, at one evaluation for each point. Only after a mismatch are points repeated, to find out
whether the function is noisy. If it is not, the mismatch stands.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats, Mask, Rows

FEWEST_POINTS, MOST_POINTS = 4, 200
"""The limits on the number of stored points that are evaluated again."""
NOISE_TEST_EVALUATIONS = 40
"""The most further evaluations that comparing noisy values may take."""

_STORED_TOLERANCE = 1e-9
_WORKER_TOLERANCE = 1e-6  # a worker may have another processor, or other numerical libraries
_SINGLE_PRECISION_TOLERANCE = 1e-5
_BATCH_TOLERANCE = 1e-4  # matrix products in single precision round otherwise for a point alone
_GREATEST_SIZE = 1e3  # or in a very wide box, rounding would explain any change near the optimum
_MOST_NOISE_WIDTHS = 1000
_POINTS_PER_ROUND = 4
_FEWEST_REPEATS, _MOST_REPEATS, _RARE_NOISE_SECONDS = 12, 1000, 2.0
_FALSE_ALARM_RATE = 1e-4

Probe: TypeAlias = Callable[[Floats], Sequence[Floats | BaseException]]
"""Evaluates (k, d) points, and gives each one's row of numbers, or the exception that it raised."""


class Witness(NamedTuple):
    """A point that was evaluated earlier, with what it gave then."""

    x: Floats
    """The point, in the user's units."""
    row: Floats
    """Its value, then any objectives, then its constraint values. NaN is a number not known."""
    picked: bool = False
    """True if the point was chosen for its value, which noise may therefore have flattered."""


@attrs.frozen
class Mismatch:
    """Evidence that a function is not the one that gave the witnesses their values."""

    what: str
    """The number that differs: "the objective" or "a constraint"; or "the constraints"."""
    then: float = math.nan
    now: float = math.nan
    error: BaseException | None = None
    """What the function raises now, in place of giving a value."""

    def __str__(self) -> str:
        """A phrase to follow "it is from"."""
        if self.what == "the constraints":
            return "a problem with other constraints"
        source = "another objective,"
        if self.what == "a constraint":
            source = "a problem with other constraints, one of"
        return f"{source} which gave {self.then:.10g} at a point where it now gives {self.now:.10g}"


def sample_size(evaluations: int) -> int:
    """How many of so many stored evaluations are repeated: 2%, within the limits."""
    return min(max(evaluations // 50, FEWEST_POINTS), MOST_POINTS)


def typical_sizes(rows: Floats) -> Floats:
    """For each column, the magnitude that its numbers have at points drawn all over the box.

    Near a value of 0, rounding is judged against this size. It is the lower quartile, so that huge
    penalties do not hide a real difference.
    """
    magnitudes = [abs(column[np.isfinite(column) & (column != 0)]) for column in rows.T]
    return np.array([np.sort(each)[len(each) // 4] if len(each) else 0.0 for each in magnitudes])


def mismatch_with_worker(
    witness: Witness, probe: Probe, sizes: Floats, objectives: int = 0, vectorized: bool = False
) -> Mismatch | None:
    """Compare a worker's value with that of `probe`. Any sign of noise explains a difference.

    `sizes` are the `typical_sizes` of the run, and `objectives` counts those of a front.
    """
    tolerance = _BATCH_TOLERANCE if vectorized else _WORKER_TOLERANCE
    comparison = _Comparison([witness], probe, sizes, tolerance, objectives)
    differing = comparison.evaluate_first(1)
    if not len(differing) or comparison.shows_noise(differing, may_be_rare=True):
        return None
    return comparison.mismatch_at(0)


def mismatch_with_stored(
    witnesses: Sequence[Witness],
    count: int,
    probe: Probe,
    sizes: Floats,
    objectives: int = 0,
    noisy: bool = False,
) -> Mismatch | None:
    """Compare the first `count` witnesses with `probe`. Noisy values may need the others too.

    `sizes` are the `typical_sizes` of the stored run, and `objectives` counts those of a front.
    With `noisy`, the user has said that the function is noisy, so no repeats need to show it.
    """
    if not witnesses:
        return None
    count = min(count, len(witnesses))
    comparison = _Comparison(witnesses, probe, sizes, _STORED_TOLERANCE, objectives)
    differing = comparison.evaluate_first(count)
    if not len(differing):
        return None
    if noisy and comparison.has_values():
        return comparison.test_noisy_values()
    # Noise that is rare enough to hide from a few repeats cannot have changed every point.
    if comparison.shows_noise(differing, may_be_rare=len(differing) < count):
        return comparison.test_noisy_values()
    return comparison.mismatch_at(differing.item(0))


class _Comparison:
    """The witnesses, and the rows that each has given since. A failure is a row of NaN."""

    def __init__(
        self,
        witnesses: Sequence[Witness],
        probe: Probe,
        sizes: Floats,
        tolerance: float,
        objectives: int,
    ) -> None:
        self._witnesses, self._probe, self._objectives = witnesses, probe, objectives
        self._sizes, self._tolerance = np.minimum(sizes, _GREATEST_SIZE), tolerance
        self._fresh: list[list[Floats]] = [[] for _ in witnesses]
        self._errors: dict[int, BaseException] = {}
        self._other_constraints = False
        self._repeats = 0

    def evaluate_first(self, count: int) -> Rows:
        """Evaluate the first witnesses once, and give the numbers of those that differ."""
        self._evaluate(range(count))
        return np.flatnonzero([self._changed_columns(number).any() for number in range(count)])

    def has_values(self) -> bool:
        """Whether any witness has given a value, with the constraints that it had before."""
        valued = any(not np.isnan(row[0]) for rows in self._fresh for row in rows)
        return valued and not self._other_constraints

    def shows_noise(self, differing: Rows, may_be_rare: bool) -> bool:
        """Repeat these witnesses until one varies, or enough repeats have not."""
        numbers = differing[:_POINTS_PER_ROUND].tolist()
        deadline = time.monotonic() + _RARE_NOISE_SECONDS * may_be_rare
        while not self._other_constraints:
            self._evaluate(numbers)
            self._repeats += len(numbers)
            if any(map(self._varies, numbers)):
                return True
            gives_values = not all(np.isnan(self._fresh[number][0][0]) for number in numbers)
            patient = gives_values and time.monotonic() < deadline
            if self._repeats >= (_MOST_REPEATS if patient else _FEWEST_REPEATS):
                break
        return False

    def test_noisy_values(self) -> Mismatch | None:
        """The triangle test, on the stored value and two fresh ones of each point.

        If all three come from one function, each is equally likely to be the odd one out, whatever
        the noise. A stored value that is the odd one far more often than that shows a change.
        """
        numbers = self._evaluate_twice()
        if self._other_constraints:
            return Mismatch("the constraints")
        if not numbers:
            return None
        stored = np.array([self._witnesses[number].row for number in numbers])
        one, other = (np.array([self._fresh[number][i] for number in numbers]) for i in (0, 1))
        gaps = np.array(
            [self._gap(one, other), self._gap(stored, one), self._gap(stored, other)]
        )  # each is the gap that is left without one of the three values
        closest, second_closest, _ = np.sort(gaps, axis=0)
        decided = (closest < second_closest) & np.isfinite(gaps).all(axis=0)
        stored_is_odd = decided & (gaps[0] == closest)
        for column in range(stored.shape[1]):
            chance = _chance_of_so_many(stored_is_odd[:, column].sum(), decided[:, column].sum())
            if chance * stored.shape[1] < _FALSE_ALARM_RATE:
                row = int(np.where(stored_is_odd[:, column], gaps[1, :, column], 0).argmax())
                return self._mismatch(column, stored[row, column], one[row, column])
        return None

    def mismatch_at(self, number: int) -> Mismatch:
        if self._other_constraints:
            return Mismatch("the constraints")
        column = int(self._changed_columns(number).argmax())
        then, now = self._witnesses[number].row[column], self._fresh[number][0][column]
        return attrs.evolve(self._mismatch(column, then, now), error=self._errors.get(number))

    def _mismatch(self, column: int, then: float, now: float) -> Mismatch:
        what = "the objective" if column <= self._objectives else "a constraint"
        return Mismatch(what, float(then), float(now))

    def _evaluate_twice(self) -> list[int]:
        """Give two fresh rows to as many unpicked witnesses as can be afforded; their numbers."""
        room = NOISE_TEST_EVALUATIONS - min(self._repeats, _FEWEST_REPEATS)
        chosen: list[int] = []
        wanted: list[int] = []
        for number, witness in enumerate(self._witnesses):
            lacking = max(2 - len(self._fresh[number]), 0)
            if not witness.picked and len(wanted) + lacking <= room:
                chosen.append(number)
                wanted += [number] * lacking
        self._evaluate(wanted)
        return chosen

    def _evaluate(self, numbers: Sequence[int]) -> None:
        if not len(numbers):
            return
        answers = self._probe(np.array([self._witnesses[number].x for number in numbers]))
        for number, answer in zip(numbers, answers, strict=True):
            row = np.full_like(self._witnesses[number].row, np.nan)
            if isinstance(answer, BaseException):
                self._errors[number] = answer
            elif len(answer) == len(row):
                row = answer
            elif not np.isnan(answer[0]):  # a failed point may lack its constraints
                self._other_constraints = True
            self._fresh[number].append(row)

    def _varies(self, number: int) -> bool:
        """Whether a witness's latest row shows noise that is not tiny beside its mismatch."""
        stored, first, latest = (
            self._witnesses[number].row,
            self._fresh[number][0],
            self._fresh[number][-1],
        )
        tiny = self._gap(first, latest) < self._gap(stored, first) / _MOST_NOISE_WIDTHS
        return bool((self._changed_columns(number) & self._differ(first, latest) & ~tiny).any())

    def _changed_columns(self, number: int) -> Mask:
        stored = self._witnesses[number].row
        return np.where(np.isnan(stored), False, self._differ(stored, self._fresh[number][0]))

    def _differ(self, one: Floats, other: Floats) -> Mask:
        return np.where(np.isnan(one) & np.isnan(other), False, self._gap(one, other) != 0)

    @np.errstate(all="ignore")
    def _gap(self, one: Floats, other: Floats) -> Floats:
        """The distances between numbers, and 0 where rounding explains them."""
        size = np.minimum(abs(one), abs(other))
        single = _is_single_precision(one) & _is_single_precision(other)
        tolerance = np.maximum(self._tolerance, single * _SINGLE_PRECISION_TOLERANCE)
        rounding = tolerance * (size + self._sizes / 1000)
        distance = abs(one - other)
        return np.where((one == other) | (distance <= np.nan_to_num(rounding)), 0.0, distance)


def _is_single_precision(numbers: Floats) -> Mask:
    """Small whole numbers fit single precision too, but they are counts, and exact."""
    count = (numbers == numbers.round()) & (abs(numbers) < 2**24)
    single: Mask = (numbers == numbers.astype(np.float32)) & ~count
    return single


def _chance_of_so_many(hits: int, tries: int) -> float:
    """The chance of at least so many hits, where each try has one of a third."""
    hits, tries = int(hits), int(tries)
    ways = sum(math.comb(tries, n) * 2 ** (tries - n) for n in range(hits, tries + 1))
    return float(ways / 3**tries)
