"""The search: rounds of races, each of which breeds the next, and then a final race.

A block is one run of each candidate on one problem. Candidates are only ever ranked within a
block, and no block serves two races, so nobody keeps a lead that came from luck. The search does
no I/O: all that it decides follows from its generator and from what `compare` answers.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.study.statistics.rank_test import ranks
from diffolve.tune.space import AlgorithmSpace, Candidate, Draw

Compare = Callable[[Sequence[Candidate], range], Floats]
"""A function that gives candidates' (blocks, candidates) results, lower being better."""

_FINAL_SHARE = 0.25
_FEWEST_RUNS_FOR_ROUNDS = 100
_BLOCKS = 3
"""The blocks in each of a round's two heats. Half of the entrants get into the second."""
_RUNS_PER_ENTRANT = 1.5 * _BLOCKS
_FINAL_BLOCKS, _FEWEST_FINAL_BLOCKS = 6, 2
_TRIES_PER_ENTRANT = 50
# These two settings go from their first to their second number as the runs are spent.
_STEP = (0.2, 0.07)
_CHANCE_OF_NEW_LEVEL = (0.25, 0.08)
_CHANCE_OF_OTHER_PARENT = 0.3


@attrs.frozen
class Placing:
    candidate: Candidate
    blocks: int
    """How many blocks the candidate ran in this race before it was dropped."""


class Racing:
    def __init__(self, space: AlgorithmSpace, compare: Compare, runs: int, seed: int) -> None:
        self._space, self._compare, self._runs = space, compare, runs
        self._rng, self._blocks = np.random.default_rng(seed), 0
        self.spent = 0
        self.raced: set[Candidate] = set()
        self.refusals: Counter[str] = Counter()

    def run(self) -> list[Placing]:
        """Run the whole search, and return the placings of the final race, the winner first."""
        if self._runs < _FEWEST_RUNS_FOR_ROUNDS:
            return self._final(self._entrants([], self._field(_FEWEST_FINAL_BLOCKS), 0))
        for_rounds = (1 - _FINAL_SHARE) * self._runs
        entrants = for_rounds / _RUNS_PER_ENTRANT
        rounds = round(math.sqrt(entrants) / 2.2)
        size = int(entrants / rounds)
        field = self._entrants([], size, 0)
        if len(field) < size:  # the space has no more
            return self._final(field)
        for done in range(1, rounds + 1):
            ranked = [each.candidate for each in self._race(field, 2, lambda *_: _BLOCKS)]
            parents = ranked[: math.ceil(size / 4)]
            if done < rounds:
                field = self._entrants(parents, size, done / rounds)
        finalists = self._distinct([self._space.base, self._centre(parents), *ranked])
        return self._final(finalists[: max(self._field(_FINAL_BLOCKS), 3)])

    def _field(self, blocks: int) -> int:
        """How many candidates a final can have, if its first heat is to have so many blocks."""
        size = 2
        while (size + 1) * _heats(size + 1) * blocks <= self._runs - self.spent:
            size += 1
        return size

    def _final(self, field: list[Candidate]) -> list[Placing]:
        """Run the final race by sequential halving: each heat gets an equal share of the runs."""
        return self._race(
            field,
            _heats(len(field)),
            lambda heats, size: (self._runs - self.spent) // heats // size,
        )

    def _race(
        self, field: list[Candidate], heats: int, length: Callable[[int, int], int]
    ) -> list[Placing]:
        """Race the field, dropping the worse half after each heat, and return the placings.

        `length` gives a heat's number of blocks from the numbers of heats and candidates left.
        """
        self.raced.update(field)
        results, placings = np.empty((0, len(field))), [Placing(each, 0) for each in field]
        for left in range(heats, 0, -1):
            blocks = range(self._blocks, self._blocks + length(left, len(field)))
            self._blocks, self.spent = blocks.stop, self.spent + len(blocks) * len(field)
            results = np.vstack([results, self._compare(field, blocks)])
            order = mean_ranks(results).argsort(kind="stable")
            placings[: len(field)] = [Placing(field[i], len(results)) for i in order]
            kept = np.sort(order[: math.ceil(len(field) / 2)])  # so that a tie goes to the base
            field, results = [field[i] for i in kept], results[:, kept]
        return placings

    def _entrants(self, parents: list[Candidate], size: int, progress: float) -> list[Candidate]:
        """A round's field: the best parents or else the base, filled up with new candidates."""
        field = [self._space.base]
        if parents:
            field = self._distinct([*parents[: math.ceil(len(parents) / 3)], self._centre(parents)])
        for _ in range(_TRIES_PER_ENTRANT * size):
            if len(field) >= size:
                break
            field = self._distinct([*field, self._space.candidate(self._child(parents, progress))])
        return field

    def _distinct(self, proposals: list[Candidate | str]) -> list[Candidate]:
        self.refusals.update(each for each in proposals if isinstance(each, str))
        return list(dict.fromkeys(each for each in proposals if not isinstance(each, str)))

    def _child(self, parents: list[Candidate], progress: float) -> Draw:
        """A draw near one parent, with some keys from others. Better parents weigh more."""
        rng = self._rng
        weights = np.arange(len(parents), 0, -1)

        def pick(among: list[int]) -> dict[str, float]:
            chosen = rng.choice(among, p=weights[among] / weights[among].sum())
            return parents[int(chosen)].positions

        main = pick([*range(len(parents))]) if parents else {}
        step, fresh = (a + (b - a) * progress for a, b in (_STEP, _CHANCE_OF_NEW_LEVEL))

        def draw(key: str, levels: int) -> float:
            holders = [i for i, parent in enumerate(parents) if key in parent.positions]
            if not holders or (levels and rng.random() < fresh):
                return rng.random()
            from_main = key in main and rng.random() >= _CHANCE_OF_OTHER_PARENT
            position = (main if from_main else pick(holders))[key]
            return position if levels else 1 - abs(1 - abs(rng.normal(position, step)) % 2)

        return draw

    def _centre(self, parents: list[Candidate]) -> Candidate | str:
        """The candidate with the parents' commonest levels and median numbers, to average noise."""

        def draw(key: str, levels: int) -> float:
            held = [each.positions[key] for each in parents if key in each.positions] or [0.5]
            return statistics.mode(held) if levels else statistics.median(held)

        return self._space.candidate(draw)


def mean_ranks(results: Floats) -> Floats:
    """Each candidate's mean rank over the blocks, from (blocks, candidates) results."""
    mean: Floats = ranks(results).mean(axis=0)
    return mean


def _heats(size: int) -> int:
    return math.ceil(math.log2(size))
