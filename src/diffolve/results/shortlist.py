"""What the results that list several points have in common: a `Front`, and `Optima`."""

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from diffolve.authoring import Floats
from diffolve.config.config import Config
from diffolve.config.values import plain
from diffolve.results.result import strict_json
from diffolve.results.sheet import Sheet, Shown
from diffolve.space.outline import Outline

if TYPE_CHECKING:
    from diffolve.storage.rows import RecordColumns


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Shortlist(Shown):
    """k feasible points for the user to choose among, and what they cost."""

    x: Floats
    """The (k, d) points. There are none if nothing was feasible."""
    params: list[dict[str, Any]] | None
    """Each row of `x` as a dict, if the variables are named."""
    constraints: dict[str, Floats]
    """Each constraint's (k,) values, by its name or as `g0`, `h0`, ...; optima may lack them."""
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
        return True  # an empty list is a result too

    def to_dict(self) -> dict[str, Any]:
        """The fields as data for strict JSON."""
        fields = attrs.asdict(self, recurse=False) | {"config": self.config.to_dict()}
        del fields["outline"], fields["_layout"]
        return dict(strict_json(plain(fields)))

    def to_json(self, path: str | os.PathLike[str]) -> None:
        """Write `to_dict` to a file."""
        Path(path).expanduser().write_text(json.dumps(self.to_dict()), encoding="ascii")

    def _write_csv(
        self,
        path: str | os.PathLike[str],
        objectives: dict[str, Floats],
        others: list[dict[str, Any]],
        value: Floats | None = None,
    ) -> None:
        """Write the points with their `objectives` or one `value`, constraints and `others`."""
        columns = objectives | self.constraints
        numbers = {name: column + 0.0 for name, column in columns.items()}  # -0 becomes 0
        table = self._layout.plain_table(self.x + 0.0, value, numbers, others)
        Path(path).expanduser().write_bytes(table)

    def _verdict(self) -> str:
        """How many points there are, or why there is none."""
        if self.feasible:
            return f"{len(self):,} point{'s' * (len(self) > 1)}"
        if math.isinf(self.violation):
            return "nothing was feasible: no point had finite values"
        return f"nothing was feasible: the least violation was {self.violation:.4g}"

    def _display(self, whole: bool = False) -> Sheet:
        raise NotImplementedError
