"""The errors that diffolve raises."""

import contextlib
import traceback
import warnings
from collections.abc import Iterator


class ConfigError(ValueError):
    """A setting, bound or file is invalid. Raised before the first evaluation."""


class WorkerError(RuntimeError):
    """A worker process died, or the executor that ran it broke."""


class PluginError(RuntimeError):
    """A component failed, or broke the contract of its hook, during a run."""


@contextlib.contextmanager
def errors_about(subject: object) -> Iterator[None]:
    """Put `subject` before the message of a `ConfigError`, unless it is empty or None."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{subject}: {error}" if subject else str(error)) from error.__cause__


def add_note(error: BaseException, text: str) -> None:
    with contextlib.suppress(AttributeError):  # frozen
        error.add_note(text)


def attach_result(error: BaseException, result: object) -> None:
    vars(error)["diffolve_result"] = result  # a frozen exception refuses plain assignment


def traceback_text(error: BaseException, limit: int | None = None) -> str:
    """The traceback of an exception that was raised on a worker, as Python would print it."""
    # Python 3.15 warns that a module sent by value has no loader, and warnings may be errors.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return "".join(traceback.format_exception(error, limit=limit))
