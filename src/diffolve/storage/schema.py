"""What a checkpoint of today's format holds, key by key.

Changing the meaning of a key, or removing one, needs a new `file.VERSION` and a migration. The
engine's own state is laid out in `engine/state.py`. A component's state is its attrs fields, which
are stored by their names.
"""

from typing import Any, TypedDict


class StoredSettings(TypedDict):
    """What a run was started with: to compare with the next call, or to do without that call."""

    seed: int
    budget: int
    width: int
    """The number of points in flight, or 0 for a synchronous run."""
    problem: dict[str, Any]
    """The variables, bounds, `x0`, goal and equality tolerance, for comparing."""
    declarations: dict[str, Any] | None
    """The variables as a literal, or None if they hold objects that a file cannot."""
    algorithm: list[dict[str, Any]]
    """Each part's slot, name and described options, for comparing."""
    options: dict[str, Any] | None
    """Each part's options as a literal, or None if they hold objects that a file cannot."""
    preset: dict[str, Any]
    """The `name` of the config's preset, and the `slots` that it filled."""
    part_sources: str | None
    """A digest of the source code of the parts from outside diffolve, if it is known."""


class StoredTask(TypedDict):
    """What is declared of the user's functions. Their values are checked by evaluating them."""

    limits: Any
    """A description of the constraints' lower and upper limits."""
    args: list[Any]
    """The descriptions of `args` that are accepted: as given, and as the run has left them."""
    sources: str | None
    """A digest of the functions' source code, if it is known."""


class DriverState(TypedDict):
    """What the driver adds to the engine's state. `run/saving.py` fills and reads it."""

    asked: bool
    """Whether `ask` has handed out the points that wait."""
    flow: dict[str, Any]
    """The open points and the values that have arrived, from `Batches` or `Overlap`."""
    ledger: dict[str, Any]
    """The fields of `Ledger`."""
    archive: dict[str, Any] | None
    """The fields of a front's `FrontArchive`."""
    residual_log: dict[str, Any] | None
    """The fields of a fit's `ResidualLog`."""
    witnesses: dict[str, Any]
    """The `Witnesses` that a resume evaluates again."""
    awaits_worker_check: bool
    """Whether workers have given values since the caller last confirmed the answer."""
    start: dict[str, Any]
    """The known points, from `Start`."""
    record: dict[str, Any] | None
    """How far the `Record` had come, and how to know its file."""


class Document(TypedDict):
    """The content of `checkpoint.json`, besides the name of the format."""

    version: int
    settings: StoredSettings
    task: StoredTask | None
    """None if the run was saved from ask and tell, which has no functions."""
    sigma: Any
    """The encoded `sigma` of a fit, or None. Its numbers are the first block."""
    state: Any
    """The encoded mapping of "engine" to the engine's state, and "driver" to a `DriverState`."""
    components: list[dict[str, Any]]
    """The encoded fields of each component, in the order of `settings["algorithm"]`."""
    blocks: list[int]
    """The length in bytes of each block of `arrays.bin`."""
