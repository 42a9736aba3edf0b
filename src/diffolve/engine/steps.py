"""Each hook as a typed step whose answer has been checked."""

import numpy as np

from diffolve import limits
from diffolve.authoring.arrays import Array, Floats, Params, PerTrial, Rows, all_rows, locked
from diffolve.authoring.points import Points
from diffolve.authoring.run import Run
from diffolve.engine import checks
from diffolve.engine.dispatch import Dispatcher
from diffolve.errors import ConfigError


class Steps:
    def __init__(self, dispatcher: Dispatcher, run: Run) -> None:
        self._run = run
        hook, by_component = dispatcher.hook, dispatcher.hooks_by_component
        self.on_start = hook("on_start")
        self.after_evaluation = hook("after_evaluation")
        self.after_generation = hook("after_generation")
        self._population_size = hook("population_size")
        self._initialize = hook("initialize")
        self._choose_targets = hook("choose_targets")
        self._lookahead = hook("lookahead")
        self._control = hook("control")
        self._mutate = hook("mutate")
        self._repair = hook("repair")
        self._crossover = hook("crossover")
        self._sort_key = hook("sort_key")
        self._select = hook("select")
        self._should_stop = hook("should_stop")
        self._proposers = by_component("propose")
        self._receivers = by_component("receive")
        # One by one, because pluggy would take the first False for the answer.
        self._restarters = [*by_component("should_restart").values()] or [hook("should_restart")]

    def population_size(self) -> int:
        hook, run = self._population_size, self._run
        size = checks.count(hook, hook.call(run))
        most = limits.MAX_COORDINATES // len(run.box.lower)
        if not run.min_population <= size <= most:
            fault = (
                f"gave {size} members; these components need at least {run.min_population}, and "
                f"members times variables may be at most {limits.MAX_COORDINATES:,}"
            )
            raise hook.mistake(fault) if run.nfev else ConfigError(hook.mistake(fault))
        return size

    def initialize(self, size: int) -> Floats:
        hook = self._initialize
        return checks.new_points(hook, hook.call(self._run, size), self._run.box, size)

    def choose_targets(self) -> Rows:
        hook, size = self._choose_targets, len(self._run.population.f)
        answer, everyone = hook.call(self._run), all_rows(size)
        return everyone if answer is everyone else locked(checks.rows(hook, answer, 0, size)[0][:])

    def lookahead(self) -> int | None:
        hook = self._lookahead
        answer = hook.call(self._run) if hook.providers else None
        return None if answer is None else checks.count(hook, answer)

    def control(self, parents: Points) -> dict[str, PerTrial]:
        hook = self._control
        return checks.params(hook, hook.call(self._run, parents), len(parents.f))

    def trials(self, targets: Rows, parents: Points, params: Params) -> Floats:
        """Mutate, repair and cross. The trials are in the box."""
        run, shape = self._run, parents.x.shape
        mutate, repair, crossover = self._mutate, self._repair, self._crossover
        mutants = mutate.call(run, targets, parents, params["F"], params)
        mutants = checks.finite(mutate, checks.shaped(mutate, mutants, shape))
        mutants = checks.shaped(repair, repair.call(run, mutants, parents), shape)
        trials = crossover.call(run, parents, mutants, params["CR"], params)
        trials = checks.shaped(crossover, trials, shape)
        if not run.box.contains(trials):
            checks.inside(repair, mutants, run.box)
            trials = repair.call(run, checks.finite(crossover, trials), parents)
            trials = checks.inside(repair, checks.shaped(repair, trials, shape), run.box)
        return locked(trials.view())  # a view, because the array may be a component's own

    def sort_key(self, points: Points) -> Array:
        hook, n = self._sort_key, len(points)
        answer = hook.call(self._run, points)
        first, second = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
        key = checks.shaped(hook, first, (n,)).astype(complex)
        if second is not None:
            key.imag = checks.shaped(hook, second, (n,))
        # Among failed points, less violation still shows the way to where the objective works.
        failed = points.f == np.inf
        key.real[failed], key.imag[failed] = np.inf, points.violation[failed]
        if np.isnan(key).any():
            raise hook.mistake("returned NaN")
        return key

    def select(self, targets: Rows, parents: Points, trials: Points) -> tuple[Rows, bool]:
        """The row that each trial claims, and whether any does."""
        hook, run = self._select, self._run
        answer = hook.call(run, targets, parents, trials)
        claims, greatest = checks.rows(hook, answer, -1, len(run.population.f), len(targets))
        return claims, greatest >= 0

    def stop_reason(self) -> str | None:
        return checks.reason(self._should_stop, self._should_stop.call(self._run))

    def should_restart(self) -> bool:
        for hook in self._restarters:
            if hook.providers and checks.flag(hook, hook.call(self._run)):
                return True
        return False

    def proposal(self) -> tuple[int, Floats] | None:
        """The first component that wants extra points evaluated, and its points."""
        for proposer, hook in self._proposers.items():
            answer = hook.call(self._run)
            if answer is not None:
                return proposer, checks.new_points(hook, answer, self._run.box, 1)
        return None

    def receive(self, proposer: int, points: Points) -> Rows | None:
        hook = self._receivers.get(proposer)
        answer = hook and hook.call(self._run, points)
        if hook is None or answer is None:
            return None
        return checks.rows(hook, answer, -1, len(self._run.population), len(points))[0]
