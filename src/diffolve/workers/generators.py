"""Gives the copies of a random generator different noise on each worker.

Every worker receives the generators in the caller's state. A generator stays in that state until a
call advances it, so one that is only copied, as by `sklearn.base.clone`, gives the caller's
numbers. After that call, it moves to a stream of its own, and the call is made again. Any data that
the first call built is then the same on all workers, while all noise differs. Each generator moves
at most once.
"""

import copy
import pickle
import random
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

GENERATORS = (np.random.BitGenerator, np.random.RandomState, random.Random)
GLOBAL_GENERATORS: tuple[Any, ...] = (np.random.mtrand._rand, vars(random)["_inst"])


def global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]


class GeneratorWatch:
    """Notices which generators have advanced, and moves them to a stream of their own.

    With `mix_in_state`, a new state follows from the stream and the old state. Without it, it
    follows from the stream and the generator's place among the others, so that the seed of a
    study's run decides even the noise of an unseeded generator. Equal generators stay equal.
    """

    def __init__(self, mix_in_state: bool) -> None:
        self._mix_in_state = mix_in_state
        self._generators: dict[int, Any] = {}
        self._unmoved_states: dict[int, bytes] = {}
        self._places: dict[int, int] = {}
        self._lock = threading.Lock()

    def add(self, objects: Iterable[Any]) -> None:
        """Watch the generators among these objects, from their present state on."""
        with self._lock:
            for generator in _generators_among(objects):
                if id(generator) not in self._generators:
                    self._generators[id(generator)] = generator
                    self._unmoved_states[id(generator)] = _state(generator)

    def move_advanced(self, stream: int) -> list[Any]:
        """Move the generators that have advanced since they were added, and return those."""
        with self._lock:
            states = self._unmoved_states.items()
            advanced = {key for key, old in states if _state(self._generators[key]) != old}
            self._move(advanced, stream)
        return [self._generators[key] for key in advanced]

    def move_all(self, stream: int) -> None:
        with self._lock:
            self._move(set(self._unmoved_states), stream)

    def _move(self, keys: set[int], stream: int) -> None:
        if not keys:
            return
        for key, generator in self._generators.items():
            if isinstance(generator, np.random.RandomState):
                if key in keys:  # its bit generator moves, but it may hold a normal draw in reserve
                    generator.set_state({**generator.get_state(legacy=False), "has_gauss": 0})
                continue
            draw = _next_draw(generator)
            place = self._places.setdefault(draw, len(self._places))
            entropy = [stream, draw if self._mix_in_state else place]
            if key in keys and isinstance(generator, random.Random):
                generator.seed(str(entropy))
            elif key in keys:
                type(generator).__init__(generator, entropy)
        for key in keys:
            del self._unmoved_states[key]


def _generators_among(objects: Iterable[Any]) -> list[Any]:
    found = list(objects)
    found += [each.bit_generator for each in found if type(each) is np.random.Generator]
    found += [each._bit_generator for each in found if type(each) is np.random.RandomState]
    return [
        each
        for each in found
        if issubclass(type(each), GENERATORS) and not isinstance(each, random.SystemRandom)
    ]


def _state(generator: Any) -> bytes:
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    if isinstance(generator, np.random.RandomState):  # its bit generator is watched separately
        return pickle.dumps(generator.get_state(legacy=False)["has_gauss"])
    spawned = getattr(generator.seed_seq, "n_children_spawned", 0)
    return pickle.dumps((generator.state, spawned))


def _next_draw(generator: Any) -> int:
    """Identifies a generator's state, and leaves the generator as it is."""
    twin = copy.deepcopy(generator)
    if isinstance(twin, random.Random):
        return twin.getrandbits(128)
    return int.from_bytes(twin.random_raw(4).tobytes())
