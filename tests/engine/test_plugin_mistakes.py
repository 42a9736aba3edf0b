"""A plugin's mistake is an error that names the component and its package."""

import textwrap

import pytest

import diffolve
from diffolve import ConfigError, PluginError
from support.runs import B2, never_called, sph

HEADER = "import attrs\nimport numpy as np\nfrom diffolve import *\n"
NAMED = r"'sloppy' \(package acme-de\)"


@pytest.fixture
def config_with(install):
    def config_with(slot, code):
        entry = f"[diffolve.{slot}]\nsloppy = acme_de:Sloppy"
        install("acme-de", entry, HEADER + textwrap.dedent(code))
        return {"population": 8, slot: "sloppy"}

    return config_with


def one_hook(signature, body):
    return f"@component\nclass Sloppy:\n @hookimpl\n def {signature}:\n  {body}\n"


MUTATE = "mutation", "mutate(self, run, targets, parents, params, rng)"
REPAIR = "repair", "repair(self, run, x)"
CROSS = "crossover", "crossover(self, parents, mutants)"
INITIALIZE = "initializer", "initialize(self, run, size)"
TARGETS = "update", "choose_targets(self)"
CONTROL = "control", "control(self, parents)"
SELECT = "selection", "select(self, targets, trials)"
KEY = "constraint_handling", "sort_key(self, points)"
SIZE = "population", "population_size(self, run)"
STOP = "stopping", "should_stop(self)"
PROPOSE = "extras", "propose(self, run)"
LEARN = "extras", "after_generation(self, run, outcome)"

AT_RUN_TIME = [
    (MUTATE, "return parents.x[0]", r"shape \(2,\); expected \(8, 2\)"),
    (MUTATE, "return parents.x.T", r"shape \(2, 8\)"),
    (MUTATE, "pass", "None"),
    (MUTATE, "return parents.x * 1j", "complex"),
    (MUTATE, "return [[1, 2], [3]]", "expected"),
    (MUTATE, "return parents.x * np.nan", "NaN"),
    (MUTATE, "return parents.x + np.inf", "infinity"),
    (MUTATE, "return 1 / 0", "ZeroDivisionError"),
    (MUTATE, "self.undeclared = 1", "undeclared"),
    (MUTATE, "return distinct_donors(rng, 8, targets, 8)", "min_population = 9"),
    (MUTATE, "run.population.x[0] = 0", "read-only"),
    (MUTATE, "run.population.f.sort()", "read-only"),
    (MUTATE, "rng.shuffle(run.population.x)", "read-only"),
    (MUTATE, "parents.x[:] = 0", "read-only"),
    (MUTATE, "targets[:] = 0", "read-only"),
    (MUTATE, "run.lower[0] = -9", "read-only"),
    (MUTATE, "run.best.x[0] = 0", "read-only"),
    (REPAIR, "return x + 100", "outside the box"),
    (REPAIR, "return x * np.nan", "NaN"),
    (REPAIR, "return x[:, :1]", "shape"),
    (CROSS, "return mutants[:-1]", "shape"),
    (CROSS, "return mutants * np.nan", "NaN"),
    (INITIALIZE, "return np.zeros((size - 1, 2))", "n >= 8"),
    (INITIALIZE, "return np.zeros((size, 3))", "shape"),
    (INITIALIZE, "return np.full((size, 2), 6)", "outside the box: variable 0 is 6"),
    (INITIALIZE, "return np.full((size, 2), np.nan)", "NaN"),
    (TARGETS, "return [0, 8]", "0 to 7"),
    (TARGETS, "return [-1]", "0 to 7"),
    (TARGETS, "return np.arange(0)", "shape"),
    (TARGETS, "return [0.0, 1.0]", "row numbers"),
    (CONTROL, "return 0.5, 0.9", "mapping with F and CR"),
    (CONTROL, "return {'F': 0.5}", "mapping with F and CR"),
    (CONTROL, "return {'F': np.nan, 'CR': 0.9}", "F = nan"),
    (CONTROL, "return {'F': 0.5, 'CR': np.full((8, 1), np.nan)}", "NaN"),
    (CONTROL, "return {'F': np.ones((7, 1)), 'CR': 0.9}", "shape"),
    (CONTROL, "return {'F': '0.5', 'CR': 0.9}", "F to be a number"),
    (CONTROL, "return {'F': 1, 'CR': 1, 'violation': np.ones(8)}", "violation"),
    (SELECT, "return trials.f < 10", "row numbers"),
    (SELECT, "return targets + 1", "-1 to 7"),
    (SELECT, "return targets[:2]", "shape"),
    (SELECT, "trials.f[:] = 0", "read-only"),
    (SELECT, "trials.x[:] = 0", "read-only"),
    (KEY, "return points.f * np.nan", "NaN"),
    (KEY, "return points.f[:, None]", "shape"),
    (KEY, "points.violation[:] = 0", "read-only"),
    (SIZE, "return 8.5", "whole number"),
    (SIZE, "return 3 if run.nfev else 8", "at least 4"),
    (SIZE, "return 10**9 if run.nfev else 8", "at most"),
    (STOP, "return True", "reason"),
    (STOP, "return False", "reason"),
    (PROPOSE, "return [[9.0, 0.0]]", "outside the box"),
    (PROPOSE, "return run.best.x", "shape"),
    (LEARN, "outcome.gain[:] = 0", "read-only"),
    (LEARN, "outcome.trials.x[:] = 0", "read-only"),
    (("extras", "should_restart(self)"), "return 'yes'", "True, False or None"),
    (("extras", "lookahead(self)"), "return 0", "at least 1"),
]


@pytest.mark.parametrize(("hook", "body", "fault"), AT_RUN_TIME, ids=lambda value: str(value)[:30])
def test_a_mistake_at_run_time_is_named_and_reaches_no_objective(config_with, hook, body, fault):
    def objective(x):
        assert (abs(x) <= 5).all()
        return sph(x)

    config = config_with(hook[0], one_hook(hook[1], body))
    constraints = [lambda x: x[0]] if hook is KEY else []
    with pytest.raises(PluginError, match=f"{NAMED}.*{fault}"):
        diffolve.minimize(objective, B2, config=config, budget=100, seed=1, constraints=constraints)


@pytest.mark.parametrize(
    "body",
    [
        "run.population = run.population.take(np.argsort(run.population.f))",
        "run.budget += 8 * (run.budget < 200)",
        "run.nfev += 1",
        "run.best = attrs.evolve(run.best, f=-1.0)",
    ],
)
def test_assigning_to_the_run_is_named(config_with, body):
    config = config_with("extras", one_hook(LEARN[1], body))
    with pytest.raises(PluginError, match=NAMED):
        diffolve.minimize(sph, B2, config=config, budget=100, seed=1)


AT_LOAD = {
    "forgotten hookimpl": (
        "@component\nclass Sloppy:\n def mutate(self): ...",
        "lacks the decorator @diffolve.hookimpl",
    ),
    "forgotten component": (
        "class Sloppy:\n @hookimpl\n def mutate(self): ...",
        "lacks the decorator @diffolve.component",
    ),
    "forgotten component on a subclass": (
        one_hook("mutate(self)", "...") + "class Sloppy(Sloppy):\n factor: float = 2.0",
        "lacks the decorator @diffolve.component",
    ),
    "misspelt hook": (one_hook("mutat(self)", "..."), "Did you mean 'mutate'"),
    "misspelt listener": (
        one_hook("mutate(self)", "...") + " @hookimpl\n def after_generations(self): ...",
        "Did you mean 'after_generation'",
    ),
    "undecorated listener": (
        one_hook("mutate(self)", "...") + " def after_generation(self): ...",
        "after_generation lacks the decorator",
    ),
    "listener that yields but is no wrapper": (
        one_hook("mutate(self, parents)", "return parents.x")
        + " @hookimpl\n def after_generation(self): yield",
        "after_generation",
    ),
    "async listener": (
        one_hook("mutate(self, parents)", "return parents.x")
        + " @hookimpl\n async def after_generation(self): ...",
        "after_generation",
    ),
    "wrapper that does not yield": (
        one_hook("mutate(self)", "...") + " @hookimpl(wrapper=True)\n def repair(self): ...",
        "generator",
    ),
    "hook in the wrong case": (one_hook("Mutate(self)", "..."), "is spelt 'mutate'"),
    "misspelt parameter": (one_hook("mutate(self, target)", "..."), "Did you mean 'targets'"),
    "parameter in the wrong case": (one_hook("mutate(self, f)", "..."), "is spelt 'F'"),
    "keyword-only parameter": (one_hook("mutate(self, *, rng)", "..."), "keyword-only"),
    "no self": (one_hook("mutate(run, rng)", "..."), "lacks self"),
    "hook of another slot": (one_hook("repair(self, x)", "..."), "belongs to the repair slot"),
    "only a listener": (one_hook("on_start(self)", "..."), "does not implement the hook mutate"),
    "receive alone": (
        one_hook("mutate(self)", "...") + " @hookimpl\n def receive(self): ...",
        "not propose",
    ),
    "min_population as a method": (
        one_hook("mutate(self)", "...") + " def min_population(self): return 5",
        "min_population",
    ),
    "constructor that raises": (
        one_hook("mutate(self)", "...") + " def __attrs_post_init__(self): self.memory = []",
        "memory",
    ),
    "option called name": (one_hook("mutate(self)", "...") + " name: str = 'x'", "'name'"),
    "not a component": ("Sloppy = 3", "got 3"),
}


@pytest.mark.parametrize("mistake", AT_LOAD)
def test_a_mistake_in_the_declaration_is_named_before_any_evaluation(config_with, mistake):
    code, fault = AT_LOAD[mistake]
    with pytest.raises(ConfigError, match=NAMED) as caught:
        diffolve.minimize(never_called, B2, config=config_with("mutation", code))
    assert fault in str(caught.value)


def test_a_wrapper_that_spoils_an_answer_is_named(config_with):
    code = "@component\nclass Sloppy:\n @hookimpl(wrapper=True)\n def mutate(self):\n  yield"
    with pytest.raises(PluginError, match=f"{NAMED}.*None"):
        diffolve.minimize(sph, B2, config=config_with("extras", code))


def test_the_error_keeps_its_cause_and_the_result_so_far(config_with):
    config = config_with("extras", one_hook(LEARN[1], "{}[run.generation]"))
    with pytest.raises(PluginError) as caught:
        diffolve.minimize(sph, B2, config=config)
    assert isinstance(caught.value.__cause__, KeyError)
    assert caught.value.diffolve_result.nfev == 16


def test_a_component_may_refuse_a_run(config_with):
    config = config_with("extras", one_hook("on_start(self)", "raise ConfigError('needs 3 axes')"))
    with pytest.raises(ConfigError, match=f"{NAMED}.*needs 3 axes"):
        diffolve.minimize(never_called, B2, config=config)
