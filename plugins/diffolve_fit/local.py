"""The preset `local`, for quick refits: one descent from `x0`, and then the standard errors.

The engine always draws a population, so the rule `local-descent` fills it with copies of the start.
It then stops the search before its first generation, and descends as a last polish would.
"""

from collections.abc import Generator
from typing import Any, ClassVar

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Points, Run, component, hookimpl
from diffolve_fit.descent import USUAL_PROBE, Descent, Place

LOCAL: dict[str, Any] = {
    "population": 4,
    "stopping": ["local-descent"],
    "extras": [{"name": "levenberg-marquardt", "share": 0}, "error-bars"],
}
"""For a fit that has a good `x0`: only a descent from there, and the standard errors."""


@component
class LocalDescent:
    """In place of a fit's search, make one Levenberg-Marquardt descent from the best start.

    It keeps to the bounds, and leaves discrete variables as they are. It refuses constraints.
    """

    descent: Descent | None = attrs.field(init=False, default=None)
    ended: bool = attrs.field(init=False, default=False)
    needs_residuals: ClassVar[bool] = True
    needs_start: ClassVar[bool] = True
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        if not run.least_squares:
            raise ConfigError("the preset 'local' serves only a fit of residuals")
        if not len(run.given):
            raise ConfigError("the preset 'local' only descends from a start, so it needs x0")

    @hookimpl(wrapper=True)
    def initialize(self, run: Run, size: int) -> Generator[None, Floats, Floats]:
        yield
        return run.given[:1].repeat(size, axis=0)

    @hookimpl
    def should_stop(self, run: Run) -> str:
        if run.constrained:
            raise ConfigError(
                "the preset 'local' cannot serve constraints, of which its steps know nothing. "
                "Leave out the preset, and keep x0."
            )
        return "local descent"

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        if self.descent:
            return self.descent.ask(run.box)
        if self.ended or run.best.f == np.inf or not len(run.box.smooth_rows):
            return None
        return run.best.x[None]  # again, since members keep no residuals

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        if descent := self.descent:
            descent.tell(run.box, points)
            if descent.cannot_reach(descent.here.f):
                self.descent = descent.with_next_probe()
        elif points.f[0] < np.inf:
            self.descent = Descent(Place.of(points, 0), relative=False, probe=USUAL_PROBE)
        self.ended = self.descent is None
