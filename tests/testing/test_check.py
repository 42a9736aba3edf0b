"""What `check_component` and `diffolve check` take, and what they say."""

import pytest

from diffolve import ConfigError, component, hookimpl
from diffolve.testing import check_component
from diffolve.testing.check import rulings
from diffolve.testing.subjects import slots_of
from support.commands import diffolve as command


@component
class Scale:
    factor: float = 1.0

    @hookimpl
    def repair(self, run, x):
        return run.box.clip(x) * self.factor


@component
class Halve:
    @hookimpl(wrapper=True)
    def mutate(self, parents):
        return ((yield) + parents.x) / 2


@component
class NeedsTwoVariables:
    @hookimpl
    def on_start(self, run):
        if run.dim < 2:
            raise ConfigError("needs two variables")


def repair(run, x):
    return run.box.clip(x)


@pytest.mark.parametrize(
    ("subject", "slot", "slots"),
    [
        ("Reflect", None, ["repair"]),
        ("fixed", None, ["population", "control"]),
        ("fixed", "Control", ["control"]),
        ("diffolve.defaults.variation:Clip", None, ["repair"]),
        ({"name": "rand", "pairs": 3}, None, ["mutation"]),
        (Scale, None, ["repair"]),
        (Scale(), None, ["repair"]),
        (Halve, None, ["extras"]),
        (repair, None, ["repair"]),
        (lambda mutants: mutants, None, ["crossover"]),
        (lambda parents: parents.x, "mutation", ["mutation"]),
    ],
)
def test_the_slot_is_inferred_or_given(subject, slot, slots):
    assert slots_of(subject, slot) == slots
    assert next(rulings(subject, slot, 1))[0].slot == slots[0]


def test_a_name_is_checked_in_each_of_its_slots():
    slots = (each.part.slot for each in rulings("fixed", None, 1))
    assert next(slots) == "population" and "control" in slots


@pytest.mark.parametrize("subject", [Scale(factor=2), {"name": Scale, "factor": 2}])
def test_the_given_options_are_the_ones_checked(subject):
    with pytest.raises(AssertionError, match="'box'"):
        check_component(subject)


@pytest.mark.parametrize(
    ("subject", "settings", "hint"),
    [
        ("reflekt", {}, "Did you mean 'reflect'"),
        ("reflect", {"slot": "mutation"}, "unknown mutation"),
        ("reflect", {"slot": "repairs"}, "Did you mean 'repair'"),
        ("reflect", {"examples": 0}, "at least 1"),
        ({"name": "rand", "pair": 2}, {}, "Did you mean 'pairs'"),
        ("auto", {}, "is a preset"),
        ("mine.py", {}, "mine.py:Name"),
        ({"pairs": 2}, {}, "needs a name"),
        (lambda parents: parents.x, {}, "control, mutation, repair"),
    ],
)
def test_an_unclear_request_is_a_config_error(subject, settings, hint):
    with pytest.raises(ConfigError, match=hint):
        check_component(subject, **settings)


def test_a_component_may_refuse_some_runs():
    refused = [r.rule.name for r in rulings(NeedsTwoVariables, None, 2) if r.verdict != "ok"]
    assert refused == ["one variable"]


def test_the_command_tells_pass_breach_and_misuse_apart_and_leaves_no_files(tmp_path):
    def check(*arguments, status):
        return command("check", "--examples", 1, *arguments, cwd=tmp_path, status=status)

    (tmp_path / "mine.py").write_text("def repair(run, x):\n    return x[:, 9]\n")
    assert "ok      resume" in check("rand", "--set", "pairs=2", status=0).stdout
    broken = check("mine.py:repair", status=1)
    assert "mine.py:2: return x[:, 9]" in broken.stderr
    unknown = check("reflekt", status=2)
    assert "Did you mean 'reflect'" in unknown.stderr
    assert "Traceback" not in broken.stderr + unknown.stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"mine.py", "__pycache__"}
