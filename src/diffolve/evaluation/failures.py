"""Evaluations that raise, die or take too long."""

import contextlib
from collections.abc import Callable
from typing import Any

import attrs

from diffolve.space.task import Task


def attach_result(error: BaseException, result: object) -> None:
    vars(error)["diffolve_result"] = result  # a frozen exception refuses plain assignment


def add_note(error: BaseException, text: str) -> None:
    with contextlib.suppress(AttributeError):  # frozen
        error.add_note(text)


class Raised(Exception):
    """Marks its `__cause__` as the user's own, unlike a complaint about what was returned."""


@attrs.frozen
class _Marking:
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except (Exception, SystemExit) as error:
            raise Raised from error


def marking(task: Task) -> Task:
    """The task, with what its functions raise wrapped in `Raised`."""
    constraints = [attrs.evolve(c, function=_Marking(c.function)) for c in task.constraints]
    return attrs.evolve(task, objective=_Marking(task.objective), constraints=tuple(constraints))


@attrs.define
class Skipped:
    """The errors that `on_error="skip"` passed over. The first of each type is logged."""

    first: BaseException | None = None
    _seen: set[str] = attrs.field(factory=set)

    def add(self, error: BaseException) -> None:
        if self.first is None:
            self.first = error
        kind = type(error).__qualname__
        if kind not in self._seen:
            self._seen.add(kind)
            import logging

            logging.getLogger("diffolve").warning(
                "A point counts as failed after %s: %s (more of this type are only counted)",
                kind,
                error,
            )
