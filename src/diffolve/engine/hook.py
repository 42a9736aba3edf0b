"""`Hook`: the callable for one hook of one run, and the names to blame for a wrong answer."""

from collections.abc import Callable
from typing import Any

import attrs

from diffolve.errors import PluginError


@attrs.frozen
class Hook:
    name: str
    call: Callable[..., Any]
    """Calls the hook with the specification's arguments in order, without `donors` and `rng`."""
    providers: str
    """The labels of the parts that implement or wrap the hook. It is empty if none does."""

    def mistake(self, what: str) -> PluginError:
        return PluginError(f"{self.providers}: {self.name} {what}")
