"""The one way in which code reaches another process: by value, as the caller has it now.

Libraries go by name. Each of the user's modules that the code uses is rebuilt as a private copy,
whose functions share its globals, and which is in `sys.modules` only while it is `installed`. Of
the main script, the copy holds only the path and the functions and classes that were sent.
"""

import contextlib
import io
import pickle
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from diffolve.errors import ConfigError
from diffolve.workers import state
from diffolve.workers.generators import GeneratorWatch
from diffolve.workers.modules import imported, users_modules
from diffolve.workers.packer import Packer

_ADVICE = (
    "Create that object inside the function, or at the top of a module that your script imports, "
    "along with any compiled function that uses it. Or pass a ThreadPoolExecutor as workers."
)


def pack(
    content: object,
    what: str = "the functions and their arguments",
    advice: str = _ADVICE,
    classes: list[type] | None = None,
) -> bytes:
    """Pickle the content with the code that it uses and the caller's settings, for `Unpacked`.

    `what` and `advice` go into the `ConfigError` if that fails. `classes` is filled with the
    originals of `Unpacked.classes`, in the same order.
    """
    packer = Packer([] if classes is None else classes)
    try:
        return pickle.dumps((state.precisions(), packer.pack((content, state.Settings()))))
    except Exception as error:
        raise ConfigError(f"cannot send {what} to a worker: {error}. {advice}") from error


class Unpacked:
    """A new copy of what `pack` was given, with the modules, classes and generators that it uses.

    `mix_in_state` is passed to the `GeneratorWatch` of those generators.
    """

    def __init__(self, data: bytes, mix_in_state: bool = False) -> None:
        self._precisions, records = pickle.loads(data)
        for name, file in records.imports:  # a module may set up a library, as its copy does not
            try:
                imported(name, file)
            except KeyboardInterrupt:
                raise
            except BaseException:  # also `sys.exit` and pytest's skip; the copy serves anyway
                continue
        load = pickle.Unpickler(io.BytesIO(records.stream)).load
        loaded = 0
        try:
            with state.with_precisions(self._precisions):  # or JAX would round its arrays
                (self.content, self.settings), parts = load()
                for loaded in range(1, records.total):  # noqa: B007
                    (module, name, value), more = load()
                    vars(module)[name] = value
                    parts += more
        except Exception as error:
            if loaded < records.needed:
                reason = f"{type(error).__name__}: {error}"
                raise ConfigError(f"a worker cannot load the code sent to it: {reason}") from error
        self.modules: dict[str, ModuleType] = dict(
            part for part in parts if isinstance(part, tuple)
        )
        self.classes = [part for part in parts if isinstance(part, type)]
        self.generators = GeneratorWatch(mix_in_state)
        self.generators.add(parts)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Within the block, imports find the copied modules, and the process has the settings."""
        hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        count = self._searched = len(sys.modules)
        try:
            with self.settings.in_process(), state.with_precisions(self._precisions):
                yield
        finally:
            # What was imported meanwhile may refer to the copies, so it is private too.
            self.modules |= users_modules(list(sys.modules)[count:])
            for name in self.modules.keys() - hidden.keys():
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    def move_advanced_generators(self, stream: int) -> list[Any]:
        """Move the generators that have advanced to `stream`, and return those.

        Use this within `installed`. It also finds the generators of modules imported since then.
        """
        if len(sys.modules) != self._searched:
            names, self._searched = list(sys.modules)[self._searched :], len(sys.modules)
            for module in users_modules(names).values():
                self.generators.add(vars(module).values())
        return self.generators.move_advanced(stream)
