"""What a run with several objectives found."""

import os
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.results.shortlist import Shortlist
from diffolve.results.shortlist_display import MOST_ROWS, ShortlistDisplay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Front(Shortlist):
    """k feasible points that no evaluated point dominates, sorted by their first objective."""

    fun: Floats
    """The (k, m) objectives of the points, with the user's signs."""
    objectives: dict[str, str]
    """Each objective's name, and `"min"` or `"max"`. Without names, they are `f0`, `f1`, ..."""
    outputs: list[dict[str, Any]]
    """The outputs of each point's `Evaluation`."""

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write each point's variables, objectives, constraints and outputs. `known=` reads it."""
        self._write_csv(path, dict(zip(self.objectives, self.fun.T, strict=True)), self.outputs)

    def plot(self) -> "Figure":
        """A matplotlib figure: a scatter for each pair of objectives, or parallel coordinates."""
        from diffolve.results.front_plot import figure_of_front

        return figure_of_front(self)

    def _labels(self) -> list[str]:
        return [f"{name} ({way})" for name, way in self.objectives.items()]

    def _display(self, whole: bool = False) -> ShortlistDisplay:
        count = len(self) if whole else min(len(self), MOST_ROWS)
        rows = np.linspace(0, len(self) - 1, count).round().astype(int).tolist()
        leading = dict(zip(self._labels(), self.fun.T, strict=True))
        return ShortlistDisplay(
            self, {"front": self._verdict()}, rows, leading, self.outputs, whole
        )
