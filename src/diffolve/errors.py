"""The errors that diffolve raises."""

import contextlib


class ConfigError(ValueError):
    """A setting, bound or file is invalid. Raised before the first evaluation."""


class WorkerError(RuntimeError):
    """A worker process died, or the executor that ran it broke."""


class PluginError(RuntimeError):
    """A component failed, or broke the contract of its hook, during a run."""


def add_note(error: BaseException, text: str) -> None:
    with contextlib.suppress(AttributeError):  # frozen
        error.add_note(text)


def attach_result(error: BaseException, result: object) -> None:
    vars(error)["diffolve_result"] = result  # a frozen exception refuses plain assignment
