"""`Intervals`: the profile intervals of a fit, as an array that also says how each end was set."""

from typing import Any, NamedTuple

import numpy as np

from diffolve.authoring import Array, Floats, Mask
from diffolve.results.sheet import Sheet, Shown


class _Facts(NamedTuple):
    level: float
    labels: list[str]
    values: Floats
    remarks: Array
    better: Floats | None
    alternatives: int


class Intervals(Shown, np.ndarray):
    """A (d, 2) array with the low and the high end for each entry of a fit's `x`.

    It prints as a table. Its transpose and its parts are plain arrays.
    """

    _facts: _Facts | None = None

    @classmethod
    def of(cls, ends: Floats, **facts: Any) -> "Intervals":
        intervals = np.array(ends).view(cls)
        intervals._facts = _Facts(**facts)
        return intervals

    @property
    def remarks(self) -> Array:
        """(d, 2) why the data do not set an end: "bound", "model fails" or "fixed"; or else ""."""
        return self._known.remarks

    @property
    def at_bound(self) -> Mask:
        """(d, 2) which ends are the variable's bounds, since the data set none within them."""
        return np.equal(self.remarks, "bound")

    @property
    def better(self) -> Floats | None:
        """A point that fits clearly better than the result's `x`, if a refit found one."""
        return self._known.better

    @property
    def T(self) -> Floats:  # type: ignore[override]
        """The low ends and the high ends, as the two rows of a plain array."""
        return np.asarray(self).T

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        return np.ndarray.view, (np.asarray(self), Intervals), vars(self)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        return super().__repr__() if self._facts else repr(np.asarray(self))

    __str__ = __repr__

    def _repr_html_(self) -> Any:
        return super()._repr_html_() if self._facts else None

    @property
    def _known(self) -> _Facts:
        if self._facts is None:
            raise AttributeError("a copy of the intervals holds only their numbers")
        return self._facts

    def _display(self) -> Sheet:
        facts = self._known
        summary = {"level": f"{100 * facts.level:g}%, by profile"}
        if facts.better is not None:
            summary["warning"] = "a refit found a better point. Fit again with x0=intervals.better"
        if facts.alternatives:
            summary["note"] = "these need not cover the fit's alternatives"
        rows = map(_row, facts.labels, facts.values, np.asarray(self), facts.remarks)
        return Sheet(summary, [[("variable", "value", "low", "high"), *rows]])


def _row(label: str, value: float, ends: Floats, remarks: Array) -> tuple[str, ...]:
    """A variable's row, with enough digits to give the interval's width to about three."""
    width = ends[1] - ends[0]
    digits = min(4 + int(np.log10(abs(ends).max() / width).clip(0)), 17) if width else 10
    notes = (f" ({remark})" * bool(remark) for remark in ("", *remarks))
    return label, *(f"{n:z.{digits}g}{note}" for n, note in zip((value, *ends), notes, strict=True))
