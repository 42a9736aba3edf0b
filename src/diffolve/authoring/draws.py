"""The random streams of components, and samplers that draw for many generations in one call.

What was drawn ahead is kept in the stream under the sampler's name, so a checkpoint holds it and a
resumed run goes on with the same numbers. No row is handed out twice.
"""

import contextlib
import functools
import operator
import types
import zlib
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np

from diffolve.authoring.arrays import Array, Mask, PerTrial, Rows, all_rows

_BUFFER_BYTES = 1 << 17
_PLAIN = (int, float, str, bytes, types.NoneType, np.number)
_Sampler = TypeVar("_Sampler", bound=Callable[..., Array])


class Stream(np.random.Generator):
    """A generator that carries the buffers of `drawn_ahead` samplers as part of its state."""

    def __init__(self, bits: np.random.BitGenerator) -> None:
        super().__init__(bits)
        self.buffers: dict[str, list[Any]] = {}
        """For each sampler: its arguments, the rows drawn for them, and how many are spent."""
        self.owners: dict[str, list[object]] = {}

    @classmethod
    def named(cls, seed: int, name: str) -> Self:
        # crc32, because hash() of a string differs between processes.
        sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(name.encode()),))
        return cls(np.random.SFC64(sequence))


def drawn_ahead(sampler: _Sampler) -> _Sampler:
    """Speed up `sampler(rng, n, *numbers)`, which gives n independent rows, by drawing in bulk.

    While the numbers stay the same, one call of the sampler serves many generations. The rows
    come back read-only.
    """
    return buffered(*_identity(sampler))(sampler)


def _identity(sampler: Callable[..., Array]) -> tuple[str, list[object]]:
    """A name for the sampler that holds in every process, and the captured objects it omits."""
    if not isinstance(sampler, types.FunctionType):
        return type(sampler).__name__, [sampler]
    name, code = f"{sampler.__module__}:{sampler.__qualname__}", sampler.__code__
    captured: list[object] = [
        *(sampler.__defaults__ or ()),
        *(sampler.__kwdefaults__ or {}).values(),
    ]
    for cell in sampler.__closure__ or ():
        with contextlib.suppress(ValueError):  # not assigned yet
            captured.append(cell.cell_contents)
    if captured or "<" in name:  # lambdas share their name, and so do the functions of a factory
        plain = [each for each in (*code.co_consts, *captured) if isinstance(each, _PLAIN)]
        name += f" {zlib.crc32(ascii((code.co_code, code.co_names, plain)).encode())}"
    return name, [each for each in captured if not isinstance(each, _PLAIN)]


def buffered(
    name: str, owner: list[object] | None = None, writable: bool = False
) -> Callable[[_Sampler], _Sampler]:
    """A decorator like `drawn_ahead` that keeps its rows under the given name.

    `owner` tells samplers of one name apart. Only the first that uses a stream draws ahead.
    """

    def decorate(sampler: _Sampler) -> _Sampler:
        @functools.wraps(sampler)
        def draw(rng: np.random.Generator, n: int, *arguments: Any) -> Array:
            if type(rng) is not Stream or (owner and not _owns(rng, name, owner)):
                return sampler(rng, n, *arguments)
            count = n
            if buffer := rng.buffers.get(name):
                drawn_for, rows, start = buffer
                if drawn_for == arguments and (end := start + n) <= len(rows):
                    buffer[2] = end
                    return rows[start:end]  # type: ignore[no-any-return]
                # Twice what the last buffer served wastes little when the arguments keep changing.
                fit = _BUFFER_BYTES * len(rows) // max(rows.nbytes, 1)
                count = max(n, min(2 * start, fit - fit % (n or 1)))
            fresh = sampler(rng, count, *arguments)
            fresh.setflags(write=writable)
            rng.buffers[name] = [arguments, fresh, n]
            return fresh[:n]

        return cast(_Sampler, draw)

    return decorate


def _owns(rng: Stream, name: str, owner: list[object]) -> bool:
    return all(map(operator.is_, owner, rng.owners.setdefault(name, owner)))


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
    everyone = all_rows(size)
    if targets is everyone or (len(targets) == size and (targets == everyone).all()):
        return _donors_of_all_rows(rng, 1, size, k)[0]  # type: ignore[no-any-return]
    offsets = _distinct_offsets_ahead(rng, len(targets), size, k).T
    return _twice_round(size).take(offsets + targets)


@functools.lru_cache(maxsize=4)
def _twice_round(size: int) -> Rows:
    """A table of `i % size` for i below twice the size, which is much faster than the division."""
    return np.tile(all_rows(size), 2)


@buffered("donors", writable=True)  # which is safe, since each row is handed out once
def _donors_of_all_rows(rng: np.random.Generator, generations: int, size: int, k: int) -> Rows:
    offsets = distinct_offsets(rng, generations * size, size, k).T
    donors: Rows = offsets.reshape(k, generations, size).swapaxes(0, 1) + all_rows(size)
    return _twice_round(size).take(donors)


def distinct_offsets(rng: np.random.Generator, n: int, size: int | Rows, k: int) -> Rows:
    """n rows of k different numbers from 1 to size - 1. Each row may have a size of its own."""
    shares = rng.random((k, n))
    for number, row in enumerate(shares):
        row *= size - 1 - number
    offsets = shares.astype(np.intp)
    # Each draw counts among what the earlier ones left, so undo those removals, last first.
    for earlier in range(k - 2, -1, -1):
        later = offsets[earlier + 1 :]
        later += later >= offsets[earlier]
    offsets += 1
    return offsets.T


_distinct_offsets_ahead = buffered("offsets")(distinct_offsets)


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
