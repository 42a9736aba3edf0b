"""Update orders other than the deferred one."""

from diffolve import Rows, Run, all_rows, component, hookimpl, option


@component
class Immediate:
    """A later trial of a generation uses the winners installed earlier in it."""

    ahead: int = option(20, within="[1, inf)", doc="Trials built at once; it only affects speed")

    @hookimpl
    def choose_targets(self, run: Run) -> Rows:
        return all_rows(len(run.population))

    @hookimpl
    def lookahead(self) -> int:
        return self.ahead
