"""What a run and the check make of the declarations of components, in many styles."""

from typing import ClassVar

import attrs
import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Optimizer, component, hookimpl
from diffolve.testing import check_component
from diffolve.testing.check import rulings
from support.commands import diffolve as command
from support.queues import drain
from support.runs import B2, never_called, sph

pytestmark = pytest.mark.slow


def state(factory=lambda: None):
    return attrs.field(init=False, factory=factory)


@component
class Learner:
    """Keeps the F of each trial itself. Subclasses keep it in other forms."""

    kept: object = state()
    mean: float = state(lambda: 0.6)

    def pack(self, F):
        return F

    def unpack(self):
        return self.kept

    def learning(self, run):
        return True

    @hookimpl
    def control(self, run, parents, rng):
        F = rng.normal(self.mean, 0.1, len(parents)).clip(0.1, 1)
        if self.learning(run):
            self.kept = self.pack(F)
        return {"F": F[:, None], "CR": 0.9}

    @hookimpl
    def after_generation(self, run, outcome):
        if self.kept is not None:
            good = [F for F, won in zip(self.unpack(), outcome.accepted, strict=False) if won]
            self.mean = float(np.mean([self.mean, *good]))


@component
class InATable(Learner):
    def pack(self, F):
        return {"draws": [F.tolist()]}

    def unpack(self):
        return self.kept["draws"][0]


@component
class InABuffer(Learner):
    def pack(self, F):
        return np.resize(F, 1000)


@component
class LateInTheBudget(Learner):
    def learning(self, run):
        return run.progress > 0.5


@component
class AfterAWarmUp(Learner):
    def learning(self, run):
        return run.generation > 7


@component
class Bandit:
    """One choice for a whole generation."""

    arm: int = state(int)
    wins: list = state(lambda: [0, 0])

    @hookimpl
    def mutate(self, run, parents, rng):
        self.arm = run.generation % 2
        return parents.x + (0.1, 1)[self.arm] * rng.normal(size=parents.x.shape)

    @hookimpl
    def after_generation(self, outcome):
        self.wins[self.arm] += int(outcome.accepted.sum())


@component
class PerRow:
    tried: dict = state(dict)
    steps: dict = state(dict)

    @hookimpl
    def mutate(self, targets, parents, rng):
        rows = targets.tolist()
        steps = np.array([self.steps.get(row, 1) for row in rows]) * rng.lognormal(size=len(rows))
        self.tried.update(zip(rows, steps.tolist(), strict=True))
        return parents.x + steps[:, None] * rng.normal(size=parents.x.shape)

    @hookimpl
    def after_generation(self, outcome):
        self.steps |= {row: self.tried[row] for row in outcome.targets[outcome.accepted].tolist()}


@component
class PenalizesLongSteps:
    lengths: object = state()

    @hookimpl(wrapper=True)
    def crossover(self, parents):
        trials = yield
        self.lengths = abs(trials - parents.x).sum(axis=1)
        return trials

    @hookimpl
    def select(self, targets, parents, trials):
        return np.where(trials.f + 0.01 * self.lengths[: len(trials)] <= parents.f, targets, -1)


@component
class KeepsVerdicts:
    lucky: list = state(list)
    spoilt: int = state(int)

    @hookimpl
    def select(self, targets, parents, trials, rng):
        lucky = rng.random(len(trials)) < 0.1
        self.lucky = self.lucky + lucky.tolist()
        return np.where((trials.key <= parents.key) | lucky, targets, -1)

    @hookimpl
    def after_generation(self, outcome):
        self.spoilt += int(outcome.accepted[self.lucky].sum())
        self.lucky = []


@component
class Overhears:
    """Takes the next evaluation for that of its proposal."""

    waiting: bool = state(bool)
    done: int = state(int)
    value: float = state(float)

    @hookimpl
    def propose(self, run):
        if run.generation > self.done:
            self.done, self.waiting = run.generation, True
            return run.box.clip(run.population.x.mean(axis=0, keepdims=True))
        return None

    @hookimpl
    def after_evaluation(self, points):
        if self.waiting:
            self.waiting, self.value = False, float(points.f[0])


@component
class ColumnOfItsOwn:
    """Right only while a generation is bred in one piece."""

    scale: object = state()

    @hookimpl(wrapper=True)
    def control(self, parents, rng):
        self.scale = rng.random((len(parents), 1))
        return (yield)

    @hookimpl(wrapper=True)
    def mutate(self, parents):
        return parents.x + self.scale * ((yield) - parents.x)


@component
class Declines:
    asynchronous: ClassVar[bool] = False

    @hookimpl
    def population_size(self, run):
        return run.min_population + 4


def declaring(part, **flags):
    return type(part.__name__, (part,), flags or {"asynchronous": True})


def ruling(part, rule="asynchronous"):
    return next(each for each in rulings(part, None, 1) if each.rule.name == rule)


MISLED = [
    ("control", Learner, "its kept is set in breeding and read in after_generation"),
    ("control", InATable, "its kept"),
    ("control", InABuffer, "its kept"),
    ("control", LateInTheBudget, "its kept"),
    ("control", AfterAWarmUp, "its kept"),
    ("mutation", PerRow, "its tried"),
    ("selection", PenalizesLongSteps, "its lengths is set in breeding and read in select"),
    ("selection", KeepsVerdicts, "its lucky is set in select"),
]
OTHERS = [("mutation", Bandit), ("extras", Overhears), ("extras", ColumnOfItsOwn)]


@pytest.mark.parametrize(("slot", "part"), [*(row[:2] for row in MISLED), *OTHERS])
def test_one_with_state_and_no_declaration_is_refused_by_name(slot, part):
    assert diffolve.minimize(sph, B2, config={slot: part}, budget=200).nfev == 200
    with pytest.raises(ConfigError, match=f"{part.__name__}.*diffolve check"):
        diffolve.minimize(never_called, B2, config={slot: part}, asynchronous=4)


@pytest.mark.parametrize(
    ("part", "reason"),
    [row[1:] for row in MISLED],
)
def test_the_check_says_why_a_declaration_would_be_wrong(part, reason):
    found = ruling(part)
    assert found.verdict == "refused" and "must not" in found.reason and reason in found.reason
    with pytest.raises(AssertionError, match=f"(?s)breaks the rule 'asynchronous'.*{reason}"):
        check_component(declaring(part), examples=1)


@pytest.mark.parametrize(("part", "field"), [(Bandit, "arm"), (Overhears, "waiting")])
def test_a_single_value_that_is_carried_over_is_doubted(part, field):
    with pytest.warns(UserWarning, match=f"its {field} is set in"):
        check_component(declaring(part), examples=1)


@component
class TrimsItsArchive:
    beaten: object = state()
    calls: int = state(int)

    @hookimpl
    def mutate(self, run, parents, F, rng):
        x, self.calls = run.population.x, self.calls + 1
        self.beaten = x.copy() if self.beaten is None else self.beaten[-len(x) :]
        plus, minus = rng.choice(x, len(parents)), rng.choice(self.beaten, len(parents))
        return run.best.x + F * (plus - minus)

    @hookimpl
    def after_generation(self, outcome):
        self.beaten = np.vstack([self.beaten, outcome.parents.x[outcome.accepted]])


@component
class CountsFailuresByRow:
    failures: dict = state(dict)

    @hookimpl(wrapper=True)
    def mutate(self, run, targets):
        stuck = np.array([self.failures.get(row, 0) > 5 for row in targets.tolist()])
        mutants = yield
        return np.where(stuck[:, None], (mutants + run.best.x) / 2, mutants)

    @hookimpl
    def after_generation(self, outcome):
        for row, won in zip(outcome.targets.tolist(), outcome.accepted, strict=True):
            self.failures[row] = 0 if won else self.failures.get(row, 0) + 1


@component
class CountsVerdicts:
    judged: int = state(int)
    rate: float = state(float)

    @hookimpl
    def select(self, targets, parents, trials):
        self.judged += len(trials)
        return np.where(trials.key <= parents.key, targets, -1)

    @hookimpl
    def after_generation(self, outcome):
        self.rate, self.judged = float(outcome.accepted.sum() / self.judged), 0


@component
class RemembersItsPoint:
    sent: object = state()
    done: int = state(int)

    @hookimpl
    def propose(self, run):
        if run.generation > self.done:
            self.done, self.sent = run.generation, run.box.clip(run.best.x[None] / 2)
            return self.sent
        return None

    @hookimpl
    def receive(self, run, points):
        assert (points.x == self.sent).all()
        worst = run.population.key.argmax()
        return np.where(points.key < run.population.key[worst], worst, -1)


@pytest.mark.parametrize(
    ("slot", "part"),
    [("mutation", TrimsItsArchive), ("extras", CountsFailuresByRow), ("selection", CountsVerdicts)],
)
def test_one_that_matches_nothing_with_the_trials_may_declare_so_and_runs(slot, part):
    assert ruling(part).reason.endswith("which could be added")
    config = {slot: declaring(part), "population": 12}
    optimizer = Optimizer(B2, config=config, budget=500, seed=1, asynchronous=8)
    assert drain(optimizer, sph, 8).result().fun < 1e-3


def test_a_true_declaration_is_called_safe_and_a_mere_proposer_needs_none():
    assert ruling(declaring(CountsVerdicts)).reason.endswith("`asynchronous = True` is safe")
    assert ruling(RemembersItsPoint).reason.endswith("it needs no declaration")


def test_one_that_declines_passes_the_check():
    found = ruling(Declines)
    assert found.verdict == "refused" and "does not support" in found.reason


def test_the_command_shows_the_reason():
    shown = command("check", f"{__file__}:Bandit", "--examples", 1).stdout
    assert "refused asynchronous: it does not declare" in shown and "its arm is set" in shown


@pytest.mark.parametrize("mode", [{"asynchronous": 4}, {"objectives": 2}])
def test_a_part_sees_only_the_real_run(mode):
    starts, judged = [], []

    @component
    class Totals:
        bred: int = state(int)
        won: int = state(int)
        asynchronous: ClassVar[bool] = True

        @hookimpl
        def on_start(self):
            starts.append(self)

        @hookimpl
        def control(self, parents):
            self.bred += len(parents)
            return {"F": 0.5 + 0.4 * self.won / self.bred, "CR": 0.9}

        @hookimpl
        def after_generation(self, outcome):
            self.won = min(self.won + int(outcome.accepted.sum()), self.bred)
            judged.extend(map(tuple, outcome.trials.x))

    config, evaluated = {"preset": "jde", "population": 10, "control": Totals}, set()
    optimizer = Optimizer(B2, config=config, budget=200, seed=1, **mode)
    while not optimizer.done:
        evaluated.update(map(tuple, x := optimizer.ask()))
        optimizer.tell(x if "objectives" in mode else sph(x))
    assert len(starts) == 1 and len(judged) > 150 and evaluated.issuperset(judged)


def test_the_check_says_what_to_declare_for_several_objectives():
    reason = ruling(TrimsItsArchive, "several objectives").reason
    assert "run.best" in reason and "several_objectives: ClassVar[bool] = False" in reason
    with pytest.raises(AssertionError, match="(?s)'several objectives'.*run.best"):
        check_component(declaring(TrimsItsArchive, several_objectives=True), examples=1)
