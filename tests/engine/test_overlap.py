"""What components can rely on in an asynchronous run."""

from typing import ClassVar

import attrs
import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Evaluation, Optimizer, component, hookimpl
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from support.catalogue import for_any_run
from support.queues import drain
from support.runs import B2, never_called, rastrigin, sph

PRESETS = [None, *(entry.name for entry in for_any_run("presets") if entry.name != "optima")]
PARTS = [
    {slot: [entry.name] if slot in LIST_SLOTS else entry.name}
    for slot in SLOTS
    for entry in for_any_run(slot)
    if entry.name != "hill-valley"  # which, like its preset `optima`, refuses an asynchronous run
]


def started(config, budget, width, **settings):
    return Optimizer(B2, config=config, budget=budget, seed=1, asynchronous=width, **settings)


@pytest.mark.parametrize(
    ("preset", "width", "budget"),
    [
        *((each, 10, 1200) for each in (None, "lshade", "auto")),
        *(pytest.param(each, 60, 4000, marks=pytest.mark.slow) for each in PRESETS),
    ],
)
def test_every_preset_finds_a_constrained_minimum(preset, width, budget):
    def objective(x):
        return np.nan if x[1] > 4 else Evaluation(sph(x), [1 - x[0]])

    result = drain(started(preset, budget, width), objective, width).result()
    assert result.nfev == budget and result.feasible and result.fun == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("config", PARTS, ids=str)
@pytest.mark.slow
def test_every_part_runs(config):
    def objective(x):
        return Evaluation(rastrigin(x), equalities=[x[0] - x[1] ** 2])

    config = {"population": 16 if "neighbourhood" in config else 8, **config}
    result = drain(started(config, 400, 12), objective, 12).result()
    assert result.fun == rastrigin(result.x) and result.stop_reason


@pytest.mark.parametrize("width", [1, 5, 50])
def test_hooks_alternate_and_late_trials_are_learnt_from(width):
    events, sent, learnt = [], [], []

    @component
    class Spy:
        @hookimpl
        def control(self, parents, rng):
            events.append("control")
            assert len(parents) >= width
            return {"F": rng.uniform(0.4, 0.9, (len(parents), 1)), "CR": rng.uniform(0.5, 1)}

        @hookimpl(wrapper=True)
        def crossover(self, params, CR):
            trials = yield
            sent.extend(zip(params["F"][:, 0], trials.tolist(), [CR] * len(trials), strict=True))
            return trials

        @hookimpl
        def after_generation(self, run, outcome):
            events.append("after")
            assert outcome.targets.max() < len(run.population)
            assert (outcome.trials.f == rastrigin(outcome.trials.x)).all()
            assert (outcome.accepted == (outcome.trials.f <= outcome.parents.f)).all()
            CR = np.broadcast_to(outcome.params["CR"], outcome.params["F"].shape)[:, 0]
            learnt.extend(
                zip(outcome.params["F"][:, 0], outcome.trials.x.tolist(), CR, strict=True)
            )

    config = {"control": Spy, "population": {"name": "linear", "size": 20}, "extras": []}
    drain(started(config, 1000, width), rastrigin, width)
    assert events == ["control", "after"] * (len(events) // 2)
    assert sorted(learnt) == sorted(sent) and len(sent) > 850


def test_a_proposer_has_one_open_proposal_and_generations_and_restarts_wait_for_it():
    events = []

    @component
    class Prober:
        mark: float
        sent: diffolve.Floats | None = attrs.field(init=False, default=None)

        @hookimpl
        def on_start(self):
            assert self.sent is None
            events.append("start")

        @hookimpl
        def after_generation(self):
            assert self.sent is None

        @hookimpl
        def propose(self, run, rng):
            assert self.sent is None
            if not run.stop_reason and rng.random() < 0.7:
                self.sent = rng.random((3, 2)) + self.mark
            return self.sent

        @hookimpl
        def receive(self, run, points):
            assert (points.x == self.sent[: len(points)]).all() and (
                points.f == sph(points.x)
            ).all()
            assert len(points) == 3 or not run.remaining
            events.append(self.mark)
            self.sent = None

    def should_restart(run):
        return run.generation % 5 == 4

    config = {"population": 6, "extras": [Prober(mark=1), Prober(mark=2), should_restart]}
    assert drain(started(config, 1000, 10), sph, 10).result().nit > 20
    assert min(map(events.count, ["start", 1, 2])) > 5


def test_suggesting_far_ahead_does_not_count_as_generations():
    optimizer = started({"stopping": {"name": "stall", "generations": 3}}, 5000, 4)
    optimizer.tell(sph((first := optimizer.suggest(40)).x), ids=first.ids)
    assert len(optimizer.suggest(2000)) == 2000 and optimizer.result().nit == 0


def test_a_stopping_rule_ends_the_suggestions_and_open_points_still_count():
    optimizer = drain(started({"stopping": {"name": "target", "value": 1e-3}}, 9000, 16), sph, 16)
    result = optimizer.result()
    assert result.stop_reason == "target" and result.fun <= 1e-3 and result.nfev < 3000
    assert len(optimizer.suggest(5)) == 0


@pytest.mark.parametrize("width", [False, 8])
def test_a_stop_between_proposals_is_obeyed_and_can_be_resumed(width, tmp_path):
    call = {"config": "auto", "budget": 300, "seed": 1, "asynchronous": width}
    call |= {"bounds": [(-5, 5)] * 20, "checkpoint": tmp_path / "run"}
    result = diffolve.minimize(sph, callback=lambda so_far: so_far.nfev > 70, **call)
    assert result.stop_reason == "callback" and result.nfev < 130
    assert diffolve.minimize(sph, **call).nfev == 300


@component
class Remembering:
    drawn: diffolve.Floats | None = attrs.field(init=False, default=None)

    @hookimpl
    def control(self, parents, rng):
        self.drawn = rng.random((len(parents), 1))
        return {"F": self.drawn, "CR": 0.9}

    @hookimpl
    def after_generation(self, outcome):
        self.drawn.sum()


@component
class Vouching(Remembering):
    asynchronous: ClassVar[bool] = True


@component
class Declining(Remembering):
    asynchronous: ClassVar[bool] = False


@pytest.mark.parametrize(
    "control, reason", [(Remembering, "diffolve check"), (Declining, "does not support")]
)
def test_a_part_that_would_be_misled_is_refused_by_name(control, reason):
    with pytest.raises(ConfigError, match=f"{control.__name__}.*{reason}"):
        diffolve.minimize(never_called, B2, config={"control": control}, asynchronous=4)
    assert (
        diffolve.minimize(sph, B2, config={"control": Vouching}, asynchronous=4, budget=99).nfev
        == 99
    )


def test_a_proposal_evicts_no_member_that_has_improved_meanwhile():
    worsened = []

    @component
    class Nudge:
        mark: tuple | None = attrs.field(init=False, default=None)
        values: diffolve.Floats | None = attrs.field(init=False, default=None)

        @hookimpl
        def propose(self, run):
            if self.mark and self.mark[0] == run.generation:
                return None
            row = run.population.f.argmax()
            self.mark = run.generation, row, run.population.f[row]
            return 0.99 * run.population.x[row, None]

        @hookimpl
        def receive(self, run, points):
            _, row, value = self.mark
            self.values = run.population.f.copy()
            return np.where(points.f < value, row, -1)

        @hookimpl
        def should_stop(self, run):
            if self.values is not None:
                worsened.append((run.population.f > self.values).any())
            self.values = None

    drain(started({"population": 6, "extras": [Nudge]}, 1500, 16), sph, 16)
    assert len(worsened) > 30 and not any(worsened)


def test_trials_that_arrive_between_generations_are_learnt_from():
    judged, learnt = [], []

    def select(targets, parents, trials):
        judged.extend(trials.f)
        return np.where(trials.f <= parents.f, targets, -1)

    def after_generation(outcome):
        learnt.extend(outcome.trials.f)

    def population_size(run):
        return 6 + run.generation

    config = {"population": population_size, "selection": select, "extras": [after_generation]}
    drain(started(config, 1000, 16), sph, 16)
    assert len(learnt) > 700 and learnt == judged[: len(learnt)]


def test_a_pipelined_part_fills_the_workers_and_gets_each_point_back_alone():
    sent, received = [], []

    @component
    class Sampler:
        asynchronous: ClassVar[bool] = True
        pipelined: ClassVar[bool] = True

        @hookimpl
        def propose(self, run, rng):
            if len(sent) >= 30:
                return None
            x = run.box.from_unit(rng.random((3, 2)))
            sent.extend((*each, sph(each)) for each in x)
            return x

        @hookimpl
        def receive(self, points):
            received.append((*points.x[0], points.f.item(), len(sent)))

    drain(started({"population": 8, "extras": [Sampler]}, 200, 20), sph, 20)
    assert sorted(each[:3] for each in received) == sorted(sent)
    assert received[0][3] > 3
