"""Options that hold components, through parts that a stranger might write."""

import json
import re
from typing import ClassVar

import attrs
import numpy as np
import pytest

import diffolve
from diffolve import Child, Config, ConfigError, Optimizer, PluginError, component, hookimpl, option
from diffolve.hookspecs import SLOTS
from diffolve.testing import check_component
from support.runs import as_if_unbroken

BOX = [(-5, 5)] * 4


def sphere(x):
    return (x**2).sum(axis=-1)


def solve(config, **given):
    settings = {"budget": 600, "seed": 1, "vectorized": True} | given
    return diffolve.minimize(sphere, BOX, config=config, **settings)


@component
class Midway:
    first: Child = option("best", slot="mutation")
    second: Child | None = option(None, slot="mutation")

    @hookimpl
    def mutate(self, run, targets, parents, F, params):
        ends = [
            each(run, targets, parents, F, params) for each in (self.first, self.second) if each
        ]
        return np.mean(ends, axis=0)


@component
class Constant:
    at: float = option(0.0, within="[-5, 5]")

    @hookimpl
    def mutate(self, parents):
        return np.full(parents.x.shape, self.at)


def noise(parents, rng):
    return rng.uniform(-5, 5, parents.x.shape)


def first_trials(mutation):
    optimizer = Optimizer(BOX, config={"mutation": mutation, "crossover": "none"}, seed=1)
    optimizer.tell(sphere(optimizer.ask()))
    return optimizer.ask()


def test_a_parent_calls_its_children_in_every_form():
    forms = [{"name": Constant, "at": 1}, Constant(at=3)]
    assert (first_trials({"name": Midway, "first": forms[0], "second": forms[1]}) == 2).all()
    assert (first_trials(Midway(first=forms[0], second=forms[1])) == 2).all()
    assert (first_trials(Midway(first=Midway(first=forms[1]))) == 3).all()


def test_each_child_has_its_own_stream_which_a_sibling_leaves_alone():
    alone = first_trials(Midway(first=noise))
    assert np.array_equal(first_trials(Midway(first=noise, second=Constant)), alone / 2)
    assert not np.allclose(first_trials(Midway(first=noise, second=noise)), alone)


@pytest.mark.parametrize("slot", [slot for slot, hook in SLOTS.items() if hook])
def test_a_child_of_any_slot_serves_as_it_would_alone(slot):
    default = Config("DE/rand/1/bin").algorithm[slot]
    hook, names = SLOTS[slot], {}
    given = diffolve.hookspecs.Hooks.__dict__[hook].__code__
    offered = given.co_varnames[1 : given.co_argcount]
    arguments = ", ".join(name for name in offered if name not in ("donors", "rng"))
    exec(f"def {hook}(self, {arguments}): return self.inner({arguments})", names)
    fields = {"__annotations__": {"inner": Child}, "inner": option(slot=slot)}
    parent = component(type("Parent", (), fields | {hook: hookimpl(names[hook])}))
    inner = default[0] if slot == "stopping" else default
    config = {"preset": "DE/rand/1/bin", slot: {"name": parent, "inner": inner}}
    result = solve(config, budget=6000, constraints=lambda x: 1 - x[:, 0])
    assert result.fun == pytest.approx(1, abs=1e-3)


POOL = Config({"mutation": {"name": "pool", "parts": ["rand", "current-to-pbest"]}})


@pytest.mark.parametrize(
    "key",
    ["mutation.parts.1.p", "mutation.parts[1].p", "Mutation.parts.current_to_pbest.P"],
)
def test_a_childs_option_is_reached_by_position_or_name(key):
    before, after = (each.algorithm["mutation"] for each in (POOL, POOL.replace({key: 0.5})))
    before["parts"][1]["p"] = 0.5
    assert after == before


def test_one_child_can_be_replaced_and_the_config_reads_back():
    changed = POOL.replace({"mutation.parts.0": "best"})
    assert [each["name"] for each in changed.algorithm["mutation"]["parts"]] == [
        "best",
        "current-to-pbest",
    ]
    assert Config(json.loads(json.dumps(changed.to_dict()))) == changed != POOL


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mutation.parts": ["rand", "bset"]}, "mutation.parts[1]: unknown mutation: 'bset'"),
        ({"mutation.parts": ["binomial"]}, "mutation.parts[0]: unknown mutation"),
        ({"mutation.parts.1.p": 7}, "mutation.parts[1] 'current-to-pbest' (package diffolve): p"),
        ({"mutation.parts.1.q": 7}, "option of mutation.parts[1] 'current-to-pbest'"),
        ({"mutation.parts.2.p": 0.1}, "unknown item of mutation.parts: '2'"),
        ({"mutation.parts.rand": 2}, "say whose option 'rand' is"),
        ({"mutation.parts": []}, "at least one part"),
        ({"mutation.parts": [Midway(first=Constant)], "mutation.parts.0.first.at": 9}, "[0].first"),
    ],
)
def test_a_mistake_in_a_config_names_the_child(changes, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        POOL.replace(changes)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda parents: parents.x[0], "mutate returned shape (4,)"),
        (lambda parents: parents.x * np.nan, "mutate returned a point with NaN"),
        (lambda: 1 / 0, "mutate raised ZeroDivisionError"),
    ],
)
def test_a_fault_in_a_run_is_blamed_on_the_child(broken, message):
    with pytest.raises(PluginError, match=r"^mutation\.parts\[1\] .*" + re.escape(message)):
        solve(POOL.replace({"mutation.parts.1": broken}))


@component
class Endless:
    inner: Child = option(f"{__name__}:Endless", slot="repair")

    @hookimpl
    def repair(self, x):
        return x


@component
class Undeclared:
    inner: Child = option("clip")

    @hookimpl
    def repair(self, x):
        return x


@pytest.mark.parametrize(("cls", "message"), [(Endless, "10 deep"), (Undeclared, "slot=")])
def test_a_bad_declaration_is_refused(cls, message):
    with pytest.raises(ConfigError, match=message):
        Config({"repair": cls})


def test_the_population_must_suit_every_child():
    with pytest.raises(ConfigError, match="at least 12"):
        solve(POOL.replace({"mutation.parts.rand.pairs": 5, "population": 8}))


NESTED = {
    "control": {"name": "pool", "group": "g", "parts": ["jade", "shade", "dual-shade"]},
    "mutation": {
        "name": "pool",
        "group": "g",
        "parts": [
            "rand",
            {"name": "pool", "parts": ["best", "current-to-pbest"]},
            "current-to-ptop",
        ],
    },
    "crossover": {"name": "pool", "parts": ["eigen", "none"], "rule": "all"},
}


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 7}])
@pytest.mark.parametrize("update", ["deferred", "immediate"])
def test_a_nested_config_resumes_bit_for_bit(tmp_path, mode, update):
    def finish(optimizer, until=np.inf):
        while not optimizer.done and optimizer.nfev < until:
            optimizer.tell(sphere(optimizer.ask()))
        return optimizer.result().to_dict()

    config = NESTED | {"update": update, "population": 10}
    optimizer = Optimizer(BOX, config=config, budget=400, seed=2, **mode)
    finish(optimizer, 170)
    optimizer.save(tmp_path / "run")
    assert as_if_unbroken(finish(Optimizer.load(tmp_path / "run"))) == as_if_unbroken(
        finish(optimizer)
    )


def test_a_checkpoint_of_another_child_is_refused(tmp_path):
    solve(POOL, checkpoint=tmp_path / "run")
    with pytest.raises(ConfigError, match=re.escape("mutation.parts[1].p 0.11, not 0.2")):
        solve(POOL.replace({"mutation.parts.1.p": 0.2}), checkpoint=tmp_path / "run")
    with pytest.raises(ConfigError, match="another config, with mutation"):
        solve(POOL.replace({"mutation.parts.0": "best"}), checkpoint=tmp_path / "run")


def test_an_unregistered_child_is_not_loaded_on_a_files_word(tmp_path):
    config = POOL.replace({"mutation.parts.0": noise})
    unbroken = solve(config, checkpoint=tmp_path / "run")
    with pytest.raises(ConfigError, match=re.escape("mutation.parts[0] 'noise' is not a regis")):
        Optimizer.load(tmp_path / "run")
    assert Optimizer.load(tmp_path / "run", config).result().fun == unbroken.fun


@component
class ByTheRow:
    """Matches what it bred with what came back, which an asynchronous run does not allow."""

    bred: np.ndarray = attrs.field(init=False, factory=lambda: np.zeros(0))

    @hookimpl
    def mutate(self, parents, rng):
        self.bred = rng.random(len(parents))
        return parents.x * self.bred[:, None]

    @hookimpl
    def after_generation(self, outcome):
        self.bred.sum()


def test_an_asynchronous_run_refuses_an_unsuited_child():
    with pytest.raises(ConfigError, match=r"mutation.parts\[0\] .*diffolve check"):
        solve(POOL.replace({"mutation.parts.0": ByTheRow}), asynchronous=4)


def test_the_check_looks_inside():
    def unseeded(parents):
        return parents.x + np.random.default_rng().random()

    check_component(Midway, examples=1)
    with pytest.raises(AssertionError, match="randomness"):
        check_component(Midway(second=unseeded), examples=1)
    with pytest.raises(ConfigError, match="mutation.first 'best'.*pairs must be"):
        check_component({"name": Midway, "first.pairs": 0})


@component
class Marked:
    """Gives its trials an F of their own, and notes those that it is told of."""

    F: float = 0.5
    seen: ClassVar[list] = []

    @hookimpl
    def control(self):
        return {"F": self.F, "CR": 0.9}

    @hookimpl
    def after_generation(self, outcome):
        assert len(outcome.trials) == len(outcome.gain) == len(outcome.params["F"])
        self.seen.append((self.F, outcome.params["F"].ravel().tolist()))


@component
class MarkedAndCurious(Marked):
    sees_all_trials: ClassVar[bool] = True


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 5}])
def test_a_child_sees_its_own_trials_unless_it_wants_all(mode):
    Marked.seen.clear()
    inner = {"name": "pool", "parts": [Marked(F=0.2), Marked(F=0.3)]}
    solve({"control": {"name": "pool", "parts": [inner, Marked(F=0.4), MarkedAndCurious]}}, **mode)
    told = {F: sum((Fs for own, Fs in Marked.seen if own == F), []) for F in (0.2, 0.3, 0.4, 0.5)}
    for F in (0.2, 0.3, 0.4):
        assert told[F] == [F] * told[0.5].count(F) != []
