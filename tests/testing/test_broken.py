"""For each rule, components that break it, and no rule before it."""

import random

import attrs
import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, component, hookimpl
from diffolve.testing import check_component
from diffolve.testing.rules import DECLARATION, RULES

pytestmark = pytest.mark.slow

BROKEN = []


def breaks(rule, slot=None, says=""):
    def register(broken):
        BROKEN.append(pytest.param(broken, slot, rule, says, id=broken.__name__))
        return broken

    return register


def rand(run, targets, rng, count=3):
    x = run.population.x
    a, b, c, *_ = x[diffolve.distinct_donors(rng, len(x), targets, count)]
    return a + 0.7 * (b - c)


@breaks("declaration", says="@diffolve.hookimpl")
@component
class Undecorated:
    def mutate(self, parents):
        return parents.x


@breaks("declaration", says="Did you mean 'mutate'")
@component
class Misspelt:
    @hookimpl
    def mutat(self, parents):
        return parents.x


@breaks("shapes", "mutation", "expected (10, 2)")
def one_mutant(parents):
    return parents.x[0]


@breaks("shapes", "crossover", "NaN")
def nan_trials(mutants):
    return mutants * np.nan


@breaks("shapes", "selection", "row numbers")
def flags_for_rows(parents, trials):
    return trials.key < parents.key


@breaks("shapes", "constraint_handling", "shape")
def one_key(points):
    return points.f.sum()


@breaks("shapes", "stopping", "reason")
def flag_for_reason(run):
    return run.generation > 3


@breaks("shapes", "update", "rows from")
def counts_from_one(run):
    return np.arange(len(run.population)) + 1


@breaks("shapes", says="refused every run")
@component
class RefusesAll:
    @hookimpl
    def on_start(self):
        raise ConfigError("never")


@breaks("box", "repair")
def clips_one_side(run, x):
    return np.maximum(x, run.lower)


@breaks("box", "initializer", "outside the box")
def unit_cube(run, size, rng):
    return rng.random((size, run.dim))


@breaks("box", "repair")
def rounds_past_the_bound(run, x):
    return run.upper - (run.upper - run.box.clip(x))


@breaks("box")
def propose(run):
    return [run.upper + 1] if run.generation == 2 else None


@breaks("inputs", "repair", "repair changed its argument x")
def clips_in_place(run, x):
    return np.clip(x, run.lower, run.upper, out=x)


@breaks("inputs", "mutation", "parents.x[0] += 1")
def writes_to_parents(parents):
    parents.x[0] += 1


@breaks("inputs", "mutation")
def writes_past_the_read_only_flag(run, parents):
    np.subtract.at(run.population.f, [0], 1)
    return parents.x


@breaks("inputs", "crossover", "mutants")
def crosses_in_place(parents, mutants):
    mutants[:, 0] = parents.x[:, 0]
    return mutants


@breaks("randomness", "mutation", "global")
def numpy_global(parents):
    return parents.x + np.random.random(parents.x.shape)  # noqa: NPY002


@breaks("randomness", "stopping", "global")
def python_global():
    return "luck" if random.random() < 1e-9 else None


@breaks("randomness", "mutation", "one seed differ")
def own_generator(run, targets):
    return rand(run, targets, np.random.default_rng())


@breaks("randomness", says="one seed differ")
@component
class SharedDefault:
    calls: list = attrs.field(init=False, default=[])

    @hookimpl
    def control(self):
        self.calls.append(1)
        return {"F": 1 / len(self.calls), "CR": 0.9}


@breaks("one variable", says="bounds [(0.0, 1.0)];")
def crossover(parents, mutants, rng):
    cut = rng.integers(1, mutants.shape[1])
    return np.hstack([parents.x[:, :cut], mutants[:, cut:]])


@breaks("fixed variables", "repair", "(2.0, 2.0)")
def wraps_by_width(run, x):
    with np.errstate(invalid="ignore"):
        return run.box.clip(run.lower + (x - run.lower) % (run.upper - run.lower))


@breaks("smallest population", "mutation", "; 4 members")
def five_donors(run, targets, rng):
    return rand(run, targets, rng, count=5)


@breaks("smallest population", "population", "at least 6")
def shrinks_to_four(run):
    return 4 if run.generation else 10


@breaks("NaN values", "control", "NaN at half")
def F_from_values(parents):
    with np.errstate(invalid="ignore"):
        return {"F": np.sin(parents.f), "CR": 0.9}


@breaks("ties", "control", "one value everywhere")
def F_from_largest_value(parents):
    finite = parents.f[np.isfinite(parents.f)].tolist() or [1.0]
    return {"F": abs(finite[0]) / max(map(abs, finite)), "CR": 0.9}


@breaks("other parts", "mutation", "with immediate update")
def mutates_everybody(run, rng):
    return rand(run, np.arange(len(run.population)), rng)


@breaks("other parts", "mutation", "with F and CR as columns")
def scalar_F_only(parents, F):
    return parents.x * max(F, 0.5)


@breaks("other parts", says="shrinks and grows")
@component
class ArrayForEachMember:
    ages: np.ndarray | None = attrs.field(init=False, default=None)

    @hookimpl
    def after_generation(self, run):
        ones = np.ones(len(run.population))
        self.ages = ones if self.ages is None else self.ages + ones


OUTSIDE = {}


@breaks("resume", says="differs from the unbroken")
@component
class StateInAGlobal:
    @hookimpl
    def on_start(self):
        OUTSIDE["F"] = 1.0

    @hookimpl
    def control(self):
        OUTSIDE["F"] *= 0.9
        return {"F": OUTSIDE["F"], "CR": 0.9}


@breaks("resume", says="set")
@component
class StateOfAnotherKind:
    seen: set = attrs.field(init=False, factory=set)

    @hookimpl
    def after_generation(self, run):
        self.seen.add(run.generation)


@breaks("shortcuts", "mutation", says="declares reads_only_donors")
@component
class ReadsTheMean:
    reads_only_donors = True

    @hookimpl
    def mutate(self, run, donors):
        x = run.population.x
        return (x[donors.draw(1)[0]] + x.mean(axis=0)) / 2


@breaks("shortcuts", "mutation", says="rank the members only once")
@component
class RanksTheMembersAfresh:
    reads_only_donors = whole_population = True

    @hookimpl
    def mutate(self, run, targets, donors, rng):
        ranks = rng.integers(len(run.population), size=len(targets))
        return run.population.x[donors.use(run.population.key.argsort()[ranks])]


@breaks("shortcuts", "repair", says="run.best")
@component
class RepairsTowardsTheBest:
    reads_only_donors = True

    @hookimpl
    def repair(self, run, x):
        return run.box.clip((x + run.best.x) / 2)


@breaks("shortcuts", "selection", says="rows_at_stake")
@component
class TakesTheNextRow:
    @hookimpl
    def rows_at_stake(self, targets):
        return targets

    @hookimpl
    def select(self, run, targets):
        return (targets + 1) % len(run.population)


@breaks("neighbourhoods", "mutation", says="declares min_population")
@component
class DrawsHalfOfTheMembers:
    @hookimpl
    def mutate(self, run, donors):
        return run.population.x[donors.draw(len(run.population) // 2)].mean(axis=0)


@breaks("asynchronous", says="at once")
@component
class NoMoreTrialsThanMembers:
    @hookimpl
    def after_generation(self, run, outcome):
        gains = np.zeros(len(run.population))
        gains[: len(outcome.gain)] = outcome.gain


@breaks("several objectives", says="more objective(s)")
@component
class ExpectsTwoObjectives:
    @hookimpl
    def after_generation(self, run):
        if run.objectives > 1:
            _, _ = run.population.objectives.T


@pytest.mark.parametrize(("broken", "slot", "rule", "says"), BROKEN)
def test_it_is_caught_by_its_rule(broken, slot, rule, says):
    with pytest.raises(AssertionError) as caught:
        check_component(broken, slot, examples=4)
    assert f"breaks the rule {rule!r}" in str(caught.value)
    assert says in str(caught.value)


def test_every_rule_has_a_component_that_breaks_it():
    assert {each.values[2] for each in BROKEN} == {rule.name for rule in (DECLARATION, *RULES)}


def test_the_case_is_minimal():
    def mutate(run, parents):
        return None if run.dim > 2 and run.generation > 2 else parents.x

    with pytest.raises(AssertionError) as caught:
        check_component(mutate)
    case = str(caught.value).partition("Minimal case: ")[2]
    assert case.startswith("bounds [(0.0, 1.0), (0.0, 1.0), (0.0, 1.0)]; 10 members; ")
    assert case.endswith("a budget for 3 generation(s); seed 0")
