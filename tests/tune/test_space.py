"""Which candidates a space gives. Results are made up."""

import re
from typing import Literal

import pytest

import diffolve
from diffolve import ConfigError
from diffolve.tune import Tuning
from diffolve.tune.parameters import read_parameters
from support.studies import noise, tuned


@diffolve.component
class Mine:
    steps: int = diffolve.option(within="(0, 3]")
    share: float = diffolve.option(0.5, within="[0.2, 0.6]")
    side: Literal["low", "high"] = "low"
    eager: bool = False

    @diffolve.hookimpl
    def repair(self, parents):
        return parents.x


def tuning(space, **keys):
    return Tuning(**{"problems": ["bowl"], "budget": 50, "runs": 99, "space": space, **keys})


@pytest.fixture
def search(tmp_path):
    """The algorithms that the search ran, in the order of its runs."""

    def run(space, **keys):
        ran = []

        def outcome(run):
            if run.name == "candidate":
                ran.append(run.trial.variant.info.algorithm)
            return 100 + noise(run)

        tuned(tuning(space, test_seeds=1, **keys), tmp_path, outcome)
        return ran

    return run


def test_types_and_limits_come_from_a_strangers_declarations(search):
    options = {"steps": {}, "share": {"low": 0, "high": 0.4}, "side": {}, "eager": {}}
    space = {f"repair.{key}": each for key, each in options.items()} | {"repair": [Mine]}
    ran = [each["repair"] for each in search(space, runs=150)]
    base, mine = ran[0], [part for part in ran if part != ran[0]]
    assert base == {"name": "clip"}
    assert {part["steps"] for part in mine} == {1, 2, 3}
    assert {part["side"] for part in mine} == {"low", "high"}
    assert {part["eager"] for part in mine} == {False, True}
    assert all(0.2 <= part["share"] <= 0.4 for part in mine)


def test_an_option_applies_only_where_the_chosen_part_has_it(search):
    pool = {"mutation": {"name": "pool", "parts": ["best", "rand"]}}
    space = {"mutation.parts.1": ["rand", "current-to-pbest"], "mutation.parts.1.p": [0.2, 0.3]}
    parts = [each["mutation"]["parts"][1] for each in search(space, algorithm=pool)]
    found = [(part["name"], part.get("p")) for part in parts]
    assert len(set(found[:3])) == 3  # the base is also in the space, but has one run in a block
    assert set(found) == {("rand", None), ("current-to-pbest", 0.2), ("current-to-pbest", 0.3)}


def test_an_item_of_a_list_is_not_added_by_its_option(search):
    ran = search({"stopping": [["budget"], ["stall"]], "stopping.stall.generations": [7]})
    rules = {tuple((p["name"], p.get("generations")) for p in each["stopping"]) for each in ran}
    assert rules == {(("budget", None),), (("stall", 7),)}


def test_invalid_combinations_cost_no_run(search):
    ran = search({"population": [4, 6], "mutation.pairs": [1, 2]}, algorithm={"population": 4})
    found = {(each["population"]["size"], each["mutation"]["pairs"]) for each in ran}
    assert found == {(4, 1), (6, 1), (6, 2)}
    assert 95 <= len(ran) <= 99


@pytest.mark.parametrize("runs", [10, 23, 100, 157])
def test_the_search_keeps_to_its_runs(search, runs):
    assert 0.9 * runs <= len(search({"control": {"CR": {}}}, runs=runs)) <= runs


@pytest.mark.parametrize(
    ("space", "keys", "hint"),
    [
        ({}, {}, "needs a table [space]"),
        ({"mutaton": ["rand"]}, {}, "Did you mean 'mutation'"),
        ({"mutation": ["rand", "bets"]}, {}, "Did you mean 'best'"),
        ({"mutation": ["rand", "best"], "mutation.p": {}}, {}, "mutation.p in [space] suits no"),
        ({"selection.ties": ["trail"]}, {}, "Did you mean 'trial'"),
        ({"F": [0.5]}, {}, "write control.F"),
        ({"control.F": 0.5}, {}, "belongs under [algorithm]"),
        ({"control.F": {"lo": 0.5}}, {}, "Did you mean 'low'"),
        ({"control.F": {"low": 1, "high": 0.5}}, {}, "low must be below high"),
        ({"control.CR": {"low": 2, "high": 3}}, {}, "no number that is in [0, 1]"),
        ({"control.CR": {"log": True}}, {}, "low above 0"),
        ({"population": {"low": 5}}, {}, "finite high"),
        ({"repair": {"low": 0, "high": 1}}, {}, "list of levels"),
        ({"control.CR": {}, "control": {"cr": {}}}, {}, "twice"),
        ({"repair": {}}, {"runs": 3}, "runs must be from 10"),
        ({"repair": {}}, {"test_problems": ["bowl"]}, "test_problems, beside problems: 2 prob"),
        ({"repair": {}}, {"algorithm": {"population": 2}}, "algorithm: "),
    ],
)
def test_a_mistake_is_refused_at_once(space, keys, hint):
    with pytest.raises(ConfigError, match=re.escape(hint)):
        tuning(space, **keys)


@pytest.mark.parametrize(("key", "left_out"), [("preset", "local"), ("stopping", "local-descent")])
def test_all_levels_leave_out_what_needs_a_start(key, left_out):
    (parameter,) = read_parameters({key: {}})
    levels = parameter.domain(parameter.declaration({"stopping": []}))
    assert len(levels) > 5 and left_out not in levels
