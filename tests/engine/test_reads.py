"""An immediate update takes its shortcuts only where they leave the run as it is."""

import shutil

import numpy as np
import pytest

import diffolve
from diffolve import Child, Evaluation, Optimizer, component, hookimpl, option
from diffolve.defaults.survival import Greedy
from diffolve.defaults.variation import Rand
from support.runs import Recorded, sph
from support.scenes import assert_chances

BOUNDS, SIZE = [(-5, 5)] * 3, 10


def numbered(run):
    return {"F": 0.5, "CR": 1.0, "number": run.generation * SIZE + np.arange(SIZE)}


def solve(objective=sph, budget=200, ahead=20, **parts):
    config = {"preset": "DE/rand/1/bin", "population": SIZE, "control": numbered, **parts}
    config["update"] = {"name": "immediate", "ahead": ahead}
    return diffolve.minimize(objective, BOUNDS, config=config, budget=budget, seed=1)


@component
class FromTheLastRow:
    reads_only_donors = True

    @hookimpl
    def mutate(self, run, targets, parents, donors):
        return (parents.x - run.population.x[donors.use([-1] * len(targets))]) / 3


@component
class FromTheRowBefore:
    reads_only_donors = True

    @hookimpl
    def mutate(self, run, targets, parents, donors):
        return (parents.x + run.population.x[donors.use(targets - 1 - SIZE * (targets > 0))]) / 3


@component
class OverridesRand(Rand):
    @hookimpl
    def mutate(self, run, parents):
        return (parents.x + run.population.x.mean(axis=0)) / 3


@component
class OverridesGreedy(Greedy):
    @hookimpl
    def select(self, targets):
        return (targets + 1) % SIZE


@component
class Reverses:
    """A parent that calls its child on the trials in reverse, and may not say so with `rows`."""

    child: Child = option("rand", slot="mutation")
    says_so: bool = True
    reads_only_donors = True

    @hookimpl
    def mutate(self, run, targets, parents, F, params):
        rows = np.arange(len(targets))[::-1]
        if self.says_so:
            self.child(run, targets, parents, F, params, rows[:0])
            return self.child(run, targets, parents, F, params, rows)[::-1]
        return self.child(run, targets[rows], parents.take(rows), F, params)[::-1]


@pytest.mark.parametrize(
    "parts",
    [
        {"mutation": FromTheLastRow},
        {"mutation": FromTheRowBefore},
        {"mutation": OverridesRand},
        {"mutation": FromTheLastRow, "selection": OverridesGreedy},
        {"mutation": {"name": Reverses, "child": FromTheRowBefore}},
        {"mutation": {"name": Reverses, "child": FromTheRowBefore, "says_so": False}},
    ],
    ids=["list", "negative rows", "mutate overridden", "select overridden", "rows", "no rows"],
)
def test_building_ahead_changes_no_trial_of_a_mutation_without_chance(parts):
    ahead, singly = Recorded(), Recorded()
    solve(ahead, **parts)
    solve(singly, ahead=1, **parts)
    np.testing.assert_array_equal(ahead.points, singly.points)


def test_a_trial_keeps_its_donors_wherever_it_stands_among_a_childs_rows():
    latest = {}

    @component
    class Spy:
        reads_only_donors = True

        @hookimpl
        def mutate(self, run, params, donors):
            (rows,) = donors.draw(1)
            latest.update(zip(params["number"].ravel().astype(int), rows, strict=True))
            return run.population.x[rows]

    solve(lambda x: 0.0, 2000, mutation={"name": Reverses, "child": Spy})
    offsets = [(row - number) % SIZE for number, row in latest.items()]
    assert_chances(offsets, dict.fromkeys(range(1, SIZE), 1))


@pytest.mark.parametrize("update", ["deferred", "immediate"])
def test_rows_of_a_wrong_shape_are_refused_under_any_update(update):
    def mutate(parents, targets, donors):
        return parents.x + donors.use(targets[:, None])

    with pytest.raises(diffolve.PluginError, match=r"donors\.use got shape"):
        diffolve.minimize(sph, BOUNDS, config={"mutation": mutate, "update": update}, budget=99)


@pytest.mark.parametrize("neighbourhood", ["ring", "islands"])
def test_rows_that_a_mutation_draws_itself_cannot_slip_past_a_neighbourhood(neighbourhood):
    with pytest.raises(diffolve.ConfigError, match=r"FromTheLastRow.*whole_population"):
        solve(mutation=FromTheLastRow, neighbourhood=neighbourhood)


def test_constraints_that_appear_late_give_the_same_run_as_ask_and_tell():
    def evaluate(x, points):
        points.append(x.copy())
        return np.nan if len(points) < 45 else Evaluation(x @ x, inequalities=[1 - x[0]])

    settings = {"config": {"update": "immediate"}, "budget": 150, "seed": 2}
    joined, asked, optimizer = [], [], Optimizer(BOUNDS, **settings)
    diffolve.minimize(evaluate, BOUNDS, args=(joined,), **settings)
    while not optimizer.done:
        optimizer.tell([evaluate(x, asked) for x in optimizer.ask()])
    np.testing.assert_array_equal(joined, asked)


def test_minimize_resumes_the_journal_of_an_optimizer(tmp_path):
    settings = {"config": "lsrtde", "budget": 200, "seed": 1}
    optimizer = Optimizer(BOUNDS, checkpoint=tmp_path / "live", **settings)
    while optimizer.nfev < 90:
        trials = optimizer.suggest(60)
        optimizer.tell([sph(x) for x in trials.x], ids=trials.ids)
    shutil.copy(tmp_path / "live", tmp_path / "killed")
    optimizer.close()
    resumed = diffolve.minimize(sph, BOUNDS, checkpoint=tmp_path / "killed", **settings)
    unbroken = diffolve.minimize(sph, BOUNDS, **settings)
    np.testing.assert_array_equal(resumed.population, unbroken.population)
