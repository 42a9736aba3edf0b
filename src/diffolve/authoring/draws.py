"""Random draws for components: one stream for each hook, and draws made ahead in bulk."""

import functools
import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import attrs
import numpy as np

from diffolve.authoring.arrays import Array, Mask, PerTrial, Rows, all_rows, locked

_BUFFER_BYTES = 1 << 17
_Sampler = TypeVar("_Sampler", bound=Callable[..., Array])


@attrs.define(eq=False)
class Buffer:
    """Rows that a sampler drew for these arguments, of which the first `used` are spent."""

    arguments: tuple[Any, ...]
    rows: Array
    used: int


class Stream(np.random.Generator):
    """A generator that carries the buffers of `drawn_ahead` samplers as part of its state."""

    def __init__(self, seed: int, name: str) -> None:
        # crc32, because hash() of a string differs between processes.
        sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(name.encode()),))
        super().__init__(np.random.SFC64(sequence))
        self.buffers: dict[str, Buffer] = {}


def drawn_ahead(sampler: _Sampler) -> _Sampler:
    """Speed up `sampler(rng, n, *numbers)`, which gives n independent rows, by drawing in bulk.

    While the numbers stay the same, one call of the sampler serves many generations. The rows
    come back read-only.
    """
    name = f"{sampler.__module__}:{sampler.__qualname__}"

    @functools.wraps(sampler)
    def draw(rng: np.random.Generator, n: int, *arguments: Any) -> Array:
        if not isinstance(rng, Stream):
            return sampler(rng, n, *arguments)
        buffer = rng.buffers.get(name)
        count = n
        if buffer is not None:
            start = buffer.used
            if buffer.arguments == arguments and start + n <= len(buffer.rows):
                buffer.used += n
                return buffer.rows[start : start + n]
            # Twice what the last buffer served wastes little when the arguments keep changing.
            fit = _BUFFER_BYTES * len(buffer.rows) // max(buffer.rows.nbytes, 1)
            count = max(n, min(2 * start, fit - fit % n))
        rows = locked(sampler(rng, count, *arguments))
        rng.buffers[name] = Buffer(arguments, rows, n)
        return rows[:n]

    return cast(_Sampler, draw)


def random_rows(rng: np.random.Generator, size: int, n: int) -> Rows:
    """n uniform numbers from `range(size)`, several times faster than `rng.integers`."""
    return (rng.random(n) * size).astype(np.intp)


def distinct_donors(rng: np.random.Generator, size: int, targets: Rows, k: int) -> Rows:
    """(k, n) uniform rows of a population of `size`, unlike each other and their target."""
    if k >= size:
        raise ValueError(
            f"{k} donors and a target need {k + 1} members, but there are {size}; "
            f"declare min_population = {k + 1} on the component"
        )
    donors: Rows
    if len(targets) == size and (targets is all_rows(size) or (targets == all_rows(size)).all()):
        donors = _donors_of_all_rows(rng, 1, size, k)[0].copy()
    else:
        donors = _distinct_offsets_ahead(rng, len(targets), size, k).T + targets
        donors %= size
    return donors


@drawn_ahead
def _donors_of_all_rows(rng: np.random.Generator, generations: int, size: int, k: int) -> Rows:
    offsets = _distinct_offsets(rng, generations * size, size, k).T
    donors: Rows = offsets.reshape(k, generations, size).swapaxes(0, 1) + all_rows(size)
    donors -= size * (donors >= size)
    return donors


def _distinct_offsets(rng: np.random.Generator, n: int, size: int, k: int) -> Rows:
    """Rows of k different numbers from 1 to size - 1."""
    offsets = (rng.random((k, n)) * np.arange(size - 1, size - 1 - k, -1)[:, None]).astype(np.intp)
    # Each draw counts among what the earlier ones left, so undo those removals, last first.
    for earlier in range(k - 2, -1, -1):
        later = offsets[earlier + 1 :]
        later += later >= offsets[earlier]
    offsets += 1
    return offsets.T


_distinct_offsets_ahead = drawn_ahead(_distinct_offsets)


def random_words(rng: np.random.Generator, n: int, d: int, dtype: type[np.integer]) -> Array:
    """(n, d) numbers, uniform on the whole range of an integer type."""
    size = n * d * np.dtype(dtype).itemsize
    if isinstance(rng, Stream):  # whose raw words are known to have 64 bits
        words = rng.bit_generator.random_raw((size + 7) // 8).view(dtype)
    else:
        words = np.frombuffer(bytearray(rng.bytes(size)), dtype)
    return words[: n * d].reshape(n, d)


def random_mask(rng: np.random.Generator, n: int, d: int, chance: PerTrial) -> Mask:
    """An (n, d) mask that is True with the given chance."""
    # Short draws take a quarter of the time of rng.random. Rounding the limit up or down at random
    # keeps the chance exact.
    draws = random_words(rng, n, d, np.uint16)
    limit = chance * 2.0**16 + rng.random()
    mask: Mask = draws < (limit.astype(np.int32) if isinstance(limit, np.ndarray) else int(limit))
    return mask
