"""What a function's values depend on besides its code: settings, and random generators."""

import contextlib
import decimal
import importlib
import pickle
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

global_generators_lock = threading.RLock()


class _Precision(NamedTuple):
    default: Any
    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]


_PRECISIONS = {
    "jax": _Precision(
        False,
        lambda jax: jax.config.jax_enable_x64,
        lambda jax, double: jax.config.update("jax_enable_x64", double),
    ),
    "mpmath": _Precision(
        53, lambda mpmath: mpmath.mp.prec, lambda mpmath, bits: setattr(mpmath.mp, "prec", bits)
    ),
    "torch": _Precision(
        "torch.float32",
        lambda torch: str(torch.get_default_dtype()),
        lambda torch, name: torch.set_default_dtype(getattr(torch, name.removeprefix("torch."))),
    ),
}


def precisions() -> dict[str, Any]:
    """Those of the loaded libraries that have one for the whole process."""
    found = {}
    for name, precision in _PRECISIONS.items():
        with contextlib.suppress(KeyError, AttributeError):  # not loaded, or only a namesake
            found[name] = precision.read(sys.modules[name])
    return found


@contextlib.contextmanager
def with_precisions(wanted: dict[str, Any]) -> Iterator[None]:
    """A library is imported only if its default will not do."""
    with contextlib.ExitStack() as undo:
        for name, value in wanted.items():
            default, read, write = _PRECISIONS[name]
            if value != precisions().get(name, default):
                with contextlib.suppress(ImportError):  # then no function can use it here
                    library = importlib.import_module(name)
                    undo.callback(write, library, read(library))
                    write(library, value)
        yield


class Settings:
    """Those of the thread and process that made it, for use in another."""

    def __init__(self) -> None:
        self._filters = [
            (action, text, (kind.__module__, kind.__name__), module, line)
            for action, text, kind, module, line in list[Any](warnings.filters)
        ]
        self._errors: dict[str, Any] = {**np.geterr(), "call": np.geterrcall()}
        self._decimal = decimal.getcontext().copy()
        # As bytes, so as not to count among the generators that the function holds.
        self._streams: Any = pickle.dumps((np.random.mtrand.get_bit_generator(), random.getstate()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _streams=pickle.loads(state["_streams"]))
        self._filters = [(*each[:2], _category(*each[2]), *each[3:]) for each in self._filters]

    @contextlib.contextmanager
    def in_thread(self) -> Iterator[None]:
        with np.errstate(**self._errors), decimal.localcontext(self._decimal):
            yield

    @contextlib.contextmanager
    def in_process(self) -> Iterator[None]:
        self._swap_streams()
        try:
            with warnings.catch_warnings():
                vars(warnings)["filters"][:] = self._filters
                yield
        finally:
            self._swap_streams()

    def _swap_streams(self) -> None:
        new, self._streams = (
            self._streams,
            (np.random.mtrand.get_bit_generator(), random.getstate()),
        )
        np.random.mtrand.set_bit_generator(new[0])
        random.setstate(new[1])


class _ByName(type):
    """Matches a warning by its name, which spares a worker the import of each filter's library."""

    def __subclasscheck__(cls, other: type) -> bool:
        name = cls.__module__, cls.__name__
        return any((base.__module__, base.__name__) == name for base in other.__mro__)


def _category(module: str, name: str) -> Any:
    if module == "builtins":
        return getattr(sys.modules[module], name)
    return _ByName(name, (Warning,), {"__module__": module})
