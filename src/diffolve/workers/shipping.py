"""The one way in which code reaches another process: by value, as the caller has it now.

Libraries go by name. Each of the user's modules that the code reaches is rebuilt as a private copy,
whose functions share its globals. What the code names must arrive, or the whole is refused; the
rest of such a module follows as far as it can. An object in a module that cannot be copied, such as
a loaded library, is borrowed from the worker's own import of that module.
"""

import contextlib
import io
import pickle
import sys
from collections.abc import Iterator
from types import ModuleType

from diffolve.errors import ConfigError
from diffolve.workers import state
from diffolve.workers.modules import imported, users_modules
from diffolve.workers.packer import Packer

_THREADS = "Create that object inside the function, or pass a ThreadPoolExecutor as workers."


def pack(
    content: object,
    what: str = "the functions and their arguments",
    advice: str = _THREADS,
    classes: list[type] | None = None,
) -> bytes:
    """The content with the caller's settings. `what` and `advice` are for the refusal.

    `classes` gets the originals of `Copy.classes`.
    """
    packer = Packer([] if classes is None else classes)
    try:
        return pickle.dumps((state.precisions(), *packer.pack(content)))
    except Exception as error:
        raise ConfigError(f"cannot send {what} to a worker: {error}. {advice}") from error


class Copy:
    """What `pack` was given, with the modules, classes and generators that came along."""

    def __init__(self, data: bytes) -> None:
        self._precisions, imports, needed, total, stream = pickle.loads(data)
        for name, file in imports:  # a module may set up a library, as its copy does not
            with contextlib.suppress(Exception, SystemExit):
                imported(name, file)
        load = pickle.Unpickler(io.BytesIO(stream)).load
        loaded = 0
        try:
            with state.with_precisions(self._precisions):  # or JAX would round its arrays
                self.content, self.settings, parts = load()
                for loaded in range(1, total):  # noqa: B007
                    module, name, value, more = load()
                    vars(module)[name] = value
                    parts += more
        except Exception as error:
            if loaded < needed:
                reason = f"{type(error).__name__}: {error}"
                raise ConfigError(f"a worker cannot load the code sent to it: {reason}") from error
        self.modules: dict[str, ModuleType] = dict(
            part for part in parts if isinstance(part, tuple)
        )
        self.classes = [part for part in parts if isinstance(part, type)]
        self._generators = [part for part in parts if isinstance(part, state.GENERATORS)]

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Within the block, imports find the copied modules, and the process has the settings."""
        hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        self._count = len(sys.modules)
        try:
            with self.settings.in_process(), state.with_precisions(self._precisions):
                yield
        finally:
            # What was imported meanwhile may refer to the copies, so it is private too.
            self.modules |= self._imported_since()
            for name in self.modules.keys() - hidden.keys():
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    def reseed(self, stream: int, *others: object, forget: bool = False) -> None:
        """While installed: move the generators to a stream, with those of later imports."""
        later = self._imported_since().values()
        held = [value for module in later for value in vars(module).values()]
        state.reseed([*self._generators, *held, *others], stream, forget)

    def generator_states(self) -> bytes:
        return pickle.dumps(self._generators)

    def _imported_since(self) -> dict[str, ModuleType]:
        return users_modules(list(sys.modules)[self._count :])
