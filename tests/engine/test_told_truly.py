"""What a component is given is its own, and is true."""

import functools

import attrs
import numpy as np
import pytest
import wrapt

import diffolve
from diffolve import Optimizer, component, drawn_ahead, hookimpl
from support.runs import B2, assert_same_run, finish, sph


def constant(value):
    return lambda rng, n: np.full(n, value + 0 * rng.random())


def held(value):
    box = [value]
    return lambda rng, n: np.full(n, box[0])


@pytest.mark.parametrize(
    "one, two",
    [
        (lambda rng, n: np.full(n, 1.0), lambda rng, n: np.full(n, 2.0)),
        (lambda rng, n: np.ones(n), lambda rng, n: np.ones(n) + np.ones(n)),
        (constant(1), constant(2)),
        (held(1), held(2)),
        [lambda rng, n, *, value=value: np.full(n, value) for value in (1, 2)],
        [functools.partial(lambda value, rng, n: np.full(n, value), each) for each in (1, 2)],
    ],
)
def test_samplers_of_one_name_do_not_share_their_draws(one, two):
    ones, twos, seen = drawn_ahead(one), drawn_ahead(two), set()

    def after_generation(rng):
        seen.add((*ones(rng, 2), *twos(rng, 2)))

    diffolve.minimize(sph, B2, config={"extras": [after_generation]}, budget=800)
    assert seen == {(1, 1, 2, 2)}


@pytest.mark.parametrize("preset", ["lshade", "auto"])
@pytest.mark.parametrize("first", [True, False])
def test_a_part_that_only_draws_changes_nothing(preset, first):
    @component
    class Idle:
        @hookimpl
        def after_generation(self, rng):
            rng.random()

        @hookimpl
        def propose(self, rng):
            rng.random()

        @hookimpl(wrapper=True)
        def mutate(self, rng):
            rng.random()
            return (yield)

    extras = diffolve.Config(preset).algorithm["extras"]
    config = {"preset": preset, "extras": [Idle, *extras] if first else [*extras, Idle]}
    runs = [diffolve.minimize(sph, B2, config=c, budget=1500, seed=1) for c in (preset, config)]
    assert_same_run(*runs)


def test_twin_components_draw_different_numbers():
    drawn = []

    def on_start(rng):
        drawn.append(rng.random())

    Optimizer(B2, config={"extras": [on_start, on_start]})
    assert len(set(drawn)) == 2


def test_only_installed_trials_count_as_accepted():
    checked = []

    def after_generation(run, outcome):
        installed = np.isin(outcome.trials.f, run.population.f)
        np.testing.assert_array_equal(outcome.accepted, installed)
        assert not outcome.gain[~installed].any()
        checked.append(np.count_nonzero((outcome.trials.f < outcome.parents.f) & ~installed))

    config = {
        "update": lambda run: np.arange(len(run.population)).repeat(3),
        "repair": "reflect",
        "control": {"name": "jade"},
        "extras": [after_generation],
    }
    diffolve.minimize(sph, B2, config=config, budget=600, seed=1)
    assert sum(checked) > 0


def test_a_received_point_inherits_no_parameters():
    columns = []

    @component
    class Intruder:
        @hookimpl
        def propose(self, run):
            return np.zeros((1, 2)) if run.generation == 20 and run.best.f > 0 else None

        @hookimpl
        def receive(self, run):
            columns.append(run.population.columns["F"].item(3))
            return np.array([3])

        @hookimpl
        def after_generation(self, run, outcome):
            if run.generation == 21:
                columns.append(outcome.parents.columns["F"].item(3))

    config = {"preset": "jde", "population": 10, "extras": [Intruder]}
    diffolve.minimize(sph, B2, config=config, budget=300, seed=1)
    assert np.isnan(columns).tolist() == [False, True]


def test_a_proposal_returns_to_its_proposer_under_a_wrapper():
    received = []

    @component
    class Plain:
        mark: float
        done: bool = attrs.field(init=False, default=False)

        @hookimpl
        def propose(self, run):
            if self.done or run.generation < 3 - self.mark:
                return None
            self.done = True
            return np.full((1, 2), self.mark)

        @hookimpl
        def receive(self, points):
            received.append((self.mark, points.x.item(0)))

    @component
    class Wrapping(Plain):
        @hookimpl(wrapper=True, specname="propose")
        def round_propose(self):
            return (yield)

    diffolve.minimize(sph, B2, config={"extras": [Plain(mark=1), Wrapping(mark=2)]}, budget=300)
    assert received == [(2, 2), (1, 1)]


def test_a_wrapt_decorator_on_a_hook_runs():
    instances = []

    @wrapt.decorator
    def noting(function, instance, arguments, named):
        instances.append(instance.F)
        return function(*arguments, **named)

    @component
    class Control:
        F: float = 0.25

        @hookimpl
        @noting
        def control(self, run):
            return {"F": self.F, "CR": 0.9}

    diffolve.minimize(sph, B2, config={"control": Control}, budget=120)
    assert instances == [0.25, 0.25]


@pytest.mark.parametrize(
    "child",
    [lambda rng: rng.spawn(1)[0], lambda rng: np.random.default_rng(*rng.bit_generator.spawn(1))],
)
def test_spawned_generators_work_and_resume(child, tmp_path):
    drawn = []

    def control(rng):
        drawn.append(child(rng).random())
        return {"F": drawn[-1], "CR": 0.9}

    unbroken = Optimizer(B2, config={"control": control}, budget=400, seed=1)
    for _ in range(4):
        unbroken.tell(sph(unbroken.ask()))
    unbroken.save(tmp_path / "run")
    finish(unbroken)
    assert len(set(drawn)) == 9
    resumed = Optimizer.load(tmp_path / "run", {"control": control})
    finish(resumed)
    assert_same_run(resumed.result(), unbroken.result())
