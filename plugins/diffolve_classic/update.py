"""Update orders other than the deferred one."""

from numpy.random import Generator

from diffolve import Rows, Run, all_rows, component, hookimpl, option, random_rows

_AHEAD = 20


@component
class Immediate:
    """A later trial of a generation uses the winners installed earlier in it."""

    ahead: int = option(
        _AHEAD, within="[1, inf)", doc="Trials built at once; it only affects speed"
    )

    @hookimpl
    def choose_targets(self, run: Run) -> Rows:
        return all_rows(len(run.population))

    @hookimpl
    def lookahead(self) -> int:
        return self.ahead


@component
class RandomTargets:
    """N targets, drawn uniformly with replacement (Stanovov and Semenkin 2024)."""

    immediate: bool = option(False, doc="Later trials use the winners installed before them")

    @hookimpl
    def choose_targets(self, run: Run, rng: Generator) -> Rows:
        return random_rows(rng, len(run.population), len(run.population))

    @hookimpl
    def lookahead(self) -> int | None:
        return _AHEAD if self.immediate else None
