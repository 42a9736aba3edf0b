"""What a search for several optima found."""

import os
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Mask
from diffolve.results.shortlist import Shortlist
from diffolve.results.shortlist_display import MOST_ROWS, ShortlistDisplay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Optima(Shortlist):
    """One feasible point for each of k distinct optima, best first."""

    fun: Floats
    """The (k,) values of the points, with the user's sign."""
    valley: Mask
    """(k,) whether the point stands for a flat valley: a connected set of equally good points."""
    polished: Mask
    """(k,) whether the descent to the point was finished. If not, it may not be an optimum."""
    full: bool
    """Whether the list has reached `size`, so that further optima may have been left out."""

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write each point's variables, `value`, constraints and note. `known=` reads it."""
        self._write_csv(
            path, {}, [{"note": note or None} for note in self._notes()], self.fun + 0.0
        )

    def plot(self) -> "Figure":
        """A matplotlib figure of the optima's values, and of where they lie within the bounds."""
        from diffolve.results.optima_plot import figure_of_optima

        return figure_of_optima(self)

    def _notes(self) -> list[str]:
        marks = np.column_stack([self.valley, ~self.polished])
        return [", ".join(np.array(["valley", "unpolished"])[row]) for row in marks]

    def _display(self, whole: bool = False) -> ShortlistDisplay:
        summary = {"optima": self._verdict()}
        if self.full:
            summary["optima"] += ", which is all that size allows; there may be more"
        if count := self.valley.sum():
            summary["valley"] = (
                f"{count:,} of them, standing for a flat stretch of equally good points"
            )
        if count := self.conclusions.get("near_copies"):
            summary["near copies"] = (
                f"{count} of them, perhaps one valley or bowl that steps or integers cut up"
            )
        if count := (~self.polished).sum():
            advice = "; raise the budget" * (self.stop_reason == "budget")
            summary["unpolished"] = f"{count:,} of them, not yet refined to an optimum{advice}"
        notes = self._notes()
        leading: dict[str, Any] = {"fun": self.fun} | ({"note": notes} if any(notes) else {})
        rows = [*range(len(self) if whole else min(len(self), MOST_ROWS))]
        return ShortlistDisplay(self, summary, rows, leading, [], whole)
