"""The box that components search."""

import attrs
import numpy as np
from numpy import maximum, minimum

from diffolve.authoring.arrays import Floats, Mask, Rows, extent, locked

_FEW_COORDINATES = 1000  # up to here, `clip` takes longer to start than to do its work


def _nowhere(box: "Box") -> Mask:
    return np.zeros_like(box.integers)


@attrs.frozen(eq=False)
class Box:
    """Limits of each variable, in the coordinates that components work in.

    An integer variable reaches half a step past its least and greatest value, so that each value
    owns an equal share. Members keep their fractions, which lets small steps add up; the
    objective only sees `snap`ped points. A log-scaled variable appears as its logarithm, and one
    with a step as an integer that counts the steps. Every point of the box is a valid one.
    """

    lower: Floats
    upper: Floats
    integers: Mask
    unordered: Mask = attrs.Factory(_nowhere, takes_self=True)
    """Which integers are positions in a `Choice`, whose list has no ends: it is a ring."""
    log_integers: Mask = attrs.Factory(_nowhere, takes_self=True)
    """Which coordinates are logarithms of whole numbers. They are not among `integers`."""
    permutations: tuple[slice, ...] = ()
    """The coordinates of each `Permutation`: a key for each item, which a stable sort orders."""
    simplexes: tuple[tuple[slice, int], ...] = ()
    """The coordinates of each `Simplex`, and how many of its entries may be above 0.

    The entries with the greatest coordinates get the shares, in proportion to how far they exceed
    both 0 and all the other coordinates.
    """
    periodic: Mask = attrs.Factory(_nowhere, takes_self=True)
    """Which coordinates are real numbers whose two bounds are the same point, as of an angle."""
    has_periodic: bool = attrs.field(init=False)
    ring: Mask = attrs.field(init=False)
    """The coordinates whose ends meet: those that are `unordered` or `periodic`."""
    walls: tuple[Floats, Floats] = attrs.field(init=False)
    """`lower` and `upper`, but infinite for a periodic variable, where no bound stops a step."""
    smooth: Mask = attrs.field(init=False)
    """The coordinates in which a small step changes the point.

    Those of fixed and whole variables, of a permutation, and of a simplex with one share are not.
    """
    smooth_rows: Rows = attrs.field(init=False)
    """The indices of the `smooth` coordinates."""
    width: Floats = attrs.field(init=False)
    unit: Floats = attrs.field(init=False)
    """`width`, but 1 for a fixed variable, so that it can be divided by."""
    low: float | Floats = attrs.field(init=False)
    """`lower`, as one number if all are equal: NumPy broadcasts that much faster."""
    high: float | Floats = attrs.field(init=False)
    """`upper`, as one number if all are equal: NumPy broadcasts that much faster."""
    _has_ring: bool = attrs.field(init=False)
    _shared: tuple[float, float] = attrs.field(init=False)
    _limits: tuple[Floats, Floats] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        masks = self.integers, self.unordered, self.log_integers, self.periodic
        for array in (self.lower, self.upper, *masks):
            locked(array)
        smooth = (self.upper > self.lower) & ~self.integers & ~self.log_integers
        for block in (*self.permutations, *(at for at, held in self.simplexes if held == 1)):
            smooth[block] = False
        ring = self.unordered | self.periodic
        derived = {
            "has_periodic": bool(self.periodic.any()),
            "ring": locked(ring),
            "walls": (
                locked(np.where(self.periodic, -np.inf, self.lower)),
                locked(np.where(self.periodic, np.inf, self.upper)),
            ),
            "smooth": locked(smooth),
            "smooth_rows": locked(smooth.nonzero()[0]),
            "width": locked(self.upper - self.lower),
            "unit": locked(np.where(self.upper > self.lower, self.upper - self.lower, 1.0)),
            "low": _collapsed(self.lower),
            "high": _collapsed(self.upper),
            "_limits": (np.asarray(_collapsed(self.lower)), np.asarray(_collapsed(self.upper))),
            "_has_ring": bool(ring.any()),
            "_shared": (float(self.lower.max()), float(self.upper.min())),
        }
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    def contains(self, x: Floats) -> bool:
        """Whether every point is inside the box. A point with NaN is outside."""
        low, high = self._shared
        if x.item(x.argmin()) >= low and x.item(x.argmax()) <= high:
            return True
        return bool(np.count_nonzero((x >= self.low) & (x <= self.high)) == x.size)

    def outside(self, x: Floats) -> Mask:
        """Which coordinates are beyond a bound."""
        return (x < self.low) | (x > self.high)

    def clip(self, x: Floats) -> Floats:
        """The nearest points inside the box. Use it also to mend a formula's rounding error.

        A periodic coordinate beyond one end comes in at the other.
        """
        if self.has_periodic:
            with np.errstate(invalid="ignore"):
                x = np.where(self.periodic & np.isfinite(x), self.round_the_ring(x), x)
        low, high = self._limits  # NumPy takes arrays faster than Python's numbers
        if x.size > _FEW_COORDINATES:
            return x.clip(low, high)
        return minimum(maximum(x, low), high)

    def round_the_ring(self, x: Floats) -> Floats:
        """A copy of x in which a `ring` coordinate beyond one end comes in at the other."""
        wrapped = minimum(self.lower + (x - self.lower) % self.unit, self.upper)
        return np.where(self.ring & self.outside(x), wrapped, x)

    def shortest(self, steps: Floats) -> Floats:
        """Differences between points, each taken the shorter way round a `ring` coordinate."""
        if not self._has_ring:
            return steps
        return steps - self.ring * self.width * (steps / self.unit).round()

    def unrolled(self, x: Floats, near: Floats) -> Floats:
        """The points x, moved by whole periods to lie nearest to `near`, even outside the box.

        Means, ranges and distances of the result do not depend on where a periodic variable's
        ends meet. Without such a variable, the result is x itself.
        """
        if not self.has_periodic:
            return x
        return x - self.periodic * self.width * ((x - near) / self.unit).round()

    def from_unit(self, shares: Floats) -> Floats:
        """Map points of the unit cube into the box."""
        return self.clip(self.lower + shares * self.width)

    def to_unit(self, x: Floats) -> Floats:
        """Map points of the box into the unit cube."""
        return (x - self.lower) / self.unit

    def one_at_a_time(self, x: Floats, values: Floats) -> Floats:
        """Copies of x, clipped to the box, that each differ from it in one smooth variable.

        `values` has an entry for each such variable in turn, or several rows of them. Even a
        periodic one stops at its bounds here, so that a copy less x is the step that was taken.
        """
        points = np.empty((*values.shape, len(x)))
        points[:] = x
        points[..., np.arange(len(self.smooth_rows)), self.smooth_rows] = values
        return minimum(maximum(points.reshape(-1, len(x)), self._limits[0]), self._limits[1])

    def spread(self, x: Floats) -> float:
        """The widest range of the points in any variable, as a share of that variable's width."""
        if self.has_periodic:
            x = self.unrolled(x, x[0])
        least, greatest = minimum.reduce(x), maximum.reduce(x)
        if len(self.smooth_rows) < len(least):
            least, greatest = self.snap(np.stack([least, greatest]))
        shares = (greatest - least) / self.unit
        return shares.item(shares.argmax())  # type: ignore[no-any-return]

    def snap(self, x: Floats) -> Floats:
        """A copy of x with the integer variables rounded to their nearest valid value."""
        whole, logs = self.integers, self.log_integers
        x = x.copy()
        if np.count_nonzero(logs):
            inner = np.exp(self.lower[logs]) + 0.25, np.exp(self.upper[logs]) - 0.25
            x[..., logs] = np.log(np.floor(np.exp(x[..., logs]).clip(*inner) + 0.5))
        if not whole.any():
            return x
        rounded = np.floor(x[..., whole] + 0.5)
        x[..., whole] = rounded.clip(np.ceil(self.lower[whole]), np.floor(self.upper[whole])) + 0.0
        return x


def _collapsed(limits: Floats) -> float | Floats:
    least, greatest = extent(limits)
    return least if least == greatest else limits
