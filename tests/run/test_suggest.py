"""Suggest and tell by id: no point is lost, doubled or credited to another."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from diffolve import ConfigError, Evaluation, Optimizer
from support.queues import drain
from support.runs import B2, assert_same_run, rastrigin, sph

CONFIGS = [
    {"population": 5},
    {"preset": "lshade", "population": {"size": 12}},
    {"preset": "lsrtde", "population": {"size": 8}},
    {"preset": "auto", "population": 6, "extras.restart.stall": 1},
]


class Queue(RuleBasedStateMachine):
    @initialize(
        config=st.sampled_from(CONFIGS),
        width=st.sampled_from([False, 1, 4, 30]),
        budget=st.integers(1, 150),
        constrained=st.booleans(),
    )
    def start(self, config, width, budget, constrained):
        self.optimizer = Optimizer(B2, config=config, budget=budget, seed=1, asynchronous=width)
        self.width, self.budget, self.constrained = width, budget, constrained
        self.open, self.told, self.due_again = {}, {}, set()

    @rule(n=st.integers(0, 25))
    def suggest(self, n):
        room = self.budget - len(self.told) - len(self.open) + len(self.due_again)
        trials = self.optimizer.suggest(n)
        assert len(trials) == min(n, room) if self.width else len(trials) <= min(n, room)
        for id, x in zip(trials.ids.tolist(), trials.x, strict=True):
            if id in self.due_again:
                self.due_again.remove(id)
                assert (self.open[id] == x).all()
            else:
                assert id not in self.open and id not in self.told and not self.due_again
                self.open[id] = x

    @precondition(lambda self: self.open)
    @rule(data=st.data(), failing=st.booleans())
    def tell(self, data, failing):
        self.tell_these(
            data.draw(st.lists(st.sampled_from(sorted(self.open)), min_size=1, unique=True)),
            failing,
        )

    def tell_these(self, ids, failing=False):
        values = []
        for id in ids:
            x = self.open.pop(id)
            self.due_again.discard(id)
            self.told[id] = x, np.nan if failing else rastrigin(x)
            limits = {"right": 1 - x[0]} if self.constrained else None
            values.append(
                np.nan if failing else Evaluation(rastrigin(x), limits, outputs={"id": id})
            )
        self.optimizer.tell(values, ids=ids)

    @rule(data=st.data())
    def tell_wrongly(self, data):
        wrong = data.draw(st.sampled_from([-1, 1 + max([-1, *self.open, *self.told]), *self.told]))
        ids = [*[*self.open][:1], wrong]
        with pytest.raises(ValueError, match="not open"):
            self.optimizer.tell([-1e9] * len(ids), ids=ids)

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            self.optimizer.save(Path(folder, "run"))
            self.optimizer = Optimizer.load(Path(folder, "run"))
        self.due_again = set(self.open)

    @rule()
    def pickle_and_unpickle(self):
        self.optimizer = pickle.loads(pickle.dumps(self.optimizer))

    @invariant()
    def the_result_is_the_best_that_was_told(self):
        result = self.optimizer.result()
        valued = {id: each for id, each in self.told.items() if not np.isnan(each[1])}
        assert (result.nfev, result.nfailed) == (len(self.told), len(self.told) - len(valued))
        assert self.optimizer.done == (len(self.told) == self.budget)
        if valued:
            ranks = {id: (max(1 - x[0], 0) * self.constrained, f) for id, (x, f) in valued.items()}
            assert (
                (result.violation, result.fun) == min(ranks.values()) == ranks[result.outputs["id"]]
            )
            assert (result.x == valued[result.outputs["id"]][0]).all()
        known = result.population_values < np.inf
        assert (result.population_values[known] == rastrigin(result.population[known])).all()

    def teardown(self):
        while hasattr(self, "optimizer") and not self.optimizer.done:
            self.suggest(7)
            self.tell_these([*self.open][::-2])
            self.the_result_is_the_best_that_was_told()


TestQueue = Queue.TestCase
TestQueue.settings = settings(max_examples=15, stateful_step_count=15)


@pytest.mark.slow
def test_many_longer_orders_of_calls():
    run_state_machine_as_test(Queue, settings=settings(max_examples=60, stateful_step_count=25))


@pytest.mark.parametrize("preset", [None, "lshade", "lsrtde", "auto"])
@pytest.mark.parametrize("constrained", [False, True])
def test_the_same_order_of_calls_gives_the_same_run_also_across_pickles(preset, constrained):
    def objective(x):
        return Evaluation(rastrigin(x), equalities=[x[0] - x[1] ** 2] * constrained)

    runs = []
    for copy in (None, lambda optimizer: pickle.loads(pickle.dumps(optimizer))):
        optimizer = Optimizer(B2, config=preset, budget=300, seed=1, asynchronous=8)
        runs.append(drain(optimizer, objective, 8, every=(67, copy)).result())
    assert_same_run(*runs)


def test_ask_and_tell_work_in_an_asynchronous_run():
    optimizer = Optimizer(B2, budget=1500, seed=1, asynchronous=8)
    while not optimizer.done:
        points = optimizer.ask()
        assert len(points) == min(8, 1500 - optimizer.nfev) and (optimizer.ask() == points).all()
        optimizer.tell(sph(points[:3]))
    assert optimizer.result().fun < 1e-4


@pytest.mark.parametrize("width", [False, 4])
def test_an_id_from_before_a_kill_still_names_its_point(width, tmp_path):
    call = {"budget": 100, "seed": 1, "asynchronous": width}
    first = Optimizer(B2, checkpoint=tmp_path / "run", **call)
    trials = first.suggest(4)
    (tmp_path / "copy").write_bytes((tmp_path / "run").read_bytes())
    second = Optimizer(B2, checkpoint=tmp_path / "copy", **call)
    second.tell([-1.0], ids=[trials.ids[2]])
    assert (second.result().x == trials.x[2]).all()
    assert second.suggest(3).ids.tolist() == np.delete(trials.ids, 2).tolist()


@pytest.mark.parametrize("then, now", [(False, 4), (4, False)])
def test_a_checkpoint_keeps_its_mode(then, now, tmp_path):
    Optimizer(B2, asynchronous=then, checkpoint=tmp_path / "run")
    with pytest.raises(ConfigError, match="synchronous run"):
        Optimizer(B2, asynchronous=now, checkpoint=tmp_path / "run")


@pytest.mark.parametrize("width", [0, -1, 2.5, "4", 10**6])
def test_a_bad_width_is_refused(width):
    with pytest.raises(ConfigError, match="asynchronous"):
        Optimizer(B2, asynchronous=width)
