"""What a run with several objectives found."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from diffolve.authoring import Floats
from diffolve.config.config import Config
from diffolve.config.values import plain
from diffolve.results.front_display import FrontDisplay
from diffolve.results.result import strict_json
from diffolve.results.sheet import Shown
from diffolve.space.outline import Outline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from diffolve.storage.rows import RecordColumns


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Front(Shown):
    """k feasible points that no evaluated point dominates, sorted by their first objective."""

    x: Floats
    """The (k, d) points of the front. There are none if nothing was feasible."""
    fun: Floats
    """The (k, m) objectives of the points, with the user's signs."""
    objectives: dict[str, str]
    """Each objective's name, and `"min"` or `"max"`. Without names, they are `f0`, `f1`, ..."""
    params: list[dict[str, Any]] | None
    """Each row of `x` as a dict, if the variables are named."""
    constraints: dict[str, Floats]
    """Each constraint's (k,) values, by its name or as `g0`, `h0`, ..."""
    outputs: list[dict[str, Any]]
    """The outputs of each point's `Evaluation`."""
    feasible: bool
    """Whether any point had values and met every constraint."""
    violation: float
    """The least sum of constraint violations of a point with values; inf if there was none."""
    nfev: int
    """The number of points evaluated."""
    restored: int = 0
    """How many of `nfev` came from a checkpoint, and were not made by this call."""
    nit: int
    """The number of generations."""
    nfailed: int
    """The number of evaluations that gave NaN."""
    stop_reason: str | None
    """The rule that ended the run, or None while it goes on."""
    seed: int
    """The seed used, also when none was given."""
    config: Config
    """The resolved algorithm, budget and seed. Passing it back repeats the run."""
    traces: dict[str, Floats]
    """Traces by name, such as `"mean F"`, in up to a few hundred rows of (evaluations, value)."""
    conclusions: dict[str, Any] = attrs.field(factory=dict)
    """What the parts of the algorithm report through the hook `conclude`, by name."""
    outline: Outline
    """The variables' names and bounds, for showing them. This field's form may change."""
    _layout: "RecordColumns"

    def __len__(self) -> int:
        return len(self.x)

    def __bool__(self) -> bool:
        return True  # an empty front is a result too

    def to_dict(self) -> dict[str, Any]:
        """The fields as data for strict JSON."""
        fields = attrs.asdict(self, recurse=False) | {"config": self.config.to_dict()}
        del fields["outline"], fields["_layout"]
        return dict(strict_json(plain(fields)))

    def to_json(self, path: str | os.PathLike[str]) -> None:
        """Write `to_dict` to a file."""
        Path(path).expanduser().write_text(json.dumps(self.to_dict()), encoding="ascii")

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write each point's variables, objectives, constraints and outputs. `known=` reads it."""
        columns = dict(zip(self.objectives, self.fun.T, strict=True)) | self.constraints
        numbers = {name: column + 0.0 for name, column in columns.items()}  # -0 becomes 0
        Path(path).expanduser().write_bytes(
            self._layout.plain_table(self.x + 0.0, numbers, self.outputs)
        )

    def plot(self) -> "Figure":
        """A matplotlib figure: a scatter for each pair of objectives, or parallel coordinates."""
        from diffolve.results.front_plot import figure_of_front

        return figure_of_front(self)

    def _display(self, whole: bool = False) -> FrontDisplay:
        return FrontDisplay(self, whole)
