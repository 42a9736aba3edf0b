"""What a component may know of a search for several optima."""

import attrs


@attrs.frozen
class OptimaSettings:
    """Which minima a run reports, as `diffolve.optima` names the arguments."""

    within: float | None = None
    """How far a reported value may lie above the best one. None sets no limit."""
    size: int = 100
    """The most minima that are reported."""
