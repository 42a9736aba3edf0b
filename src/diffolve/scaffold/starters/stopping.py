"""A stopping rule for diffolve."""

import attrs

from diffolve import Outcome, component, hookimpl, option


@component
class Starter:
    """Stop after some generations in a row in which no trial improved on its parent."""

    patience: int = option(10, within="[1, inf)", doc="Generations to wait")
    idle: int = attrs.field(init=False, default=0)  # state, which a checkpoint keeps

    @hookimpl
    def on_start(self) -> None:
        self.idle = 0

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        self.idle = 0 if outcome.gain.any() else self.idle + 1

    @hookimpl
    def should_stop(self) -> str | None:
        """Return a reason to stop, or None."""
        return "idle" if self.idle >= self.patience else None
