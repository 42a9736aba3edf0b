"""The hook `conclude`, through parts that a stranger might write."""

import json

import numpy as np
import pytest

import diffolve
from diffolve import Optimizer, PluginError, Real
from support.runs import B2, assert_same_run, sph

CALL = {"budget": 200, "seed": 1}


def concluding(answer):
    def conclude(run):
        return answer(run)

    return conclude


def with_extras(*answers):
    return {"preset": "DE/rand/1/bin", "extras": [*map(concluding, answers)]}


def test_conclusions_reach_each_result_and_change_nothing():
    seen, config = (
        [],
        with_extras(lambda run: {"spent": run.nfev, "at": run.best.x}, lambda _: None),
    )
    result = diffolve.minimize(sph, B2, config=config, callback=seen.append, **CALL)
    assert [each.conclusions["spent"] for each in seen] == [each.nfev for each in seen] != []
    assert json.loads(json.dumps(result.to_dict()))["conclusions"]["at"] == result.x.tolist()
    assert_same_run(result, diffolve.minimize(sph, B2, config="DE/rand/1/bin", **CALL))


def test_a_part_sees_the_values_of_an_unfinished_batch():
    optimizer = Optimizer(B2, config=with_extras(lambda run: {"best": run.best.f}), **CALL)
    optimizer.ask()
    optimizer.tell([3.0, 2.0])
    assert optimizer.result().conclusions == {"best": 2.0}


def test_a_front_has_conclusions_and_a_name_that_is_taken_gets_a_prefix():
    config = {"extras": [concluding(lambda _: {"n": 1}), concluding(lambda _: {"n": 2})]}
    front = diffolve.pareto(lambda x: x, B2, objectives=2, config=config, **CALL)
    assert [*front.conclusions.values()] == [1, 2] and [*front.conclusions][1].endswith(": n")


def test_an_estimate_takes_the_place_of_the_best_point_in_the_users_units():
    def estimate(run):
        point = {"x": run.box.from_unit(np.array([0.5])), "f": -7.0, "constraints": [0.25]}
        return {"estimate": point, "fun_error": 0.5, "seen": run.units.decode(point["x"][None])[0]}

    call = {"config": with_extras(estimate), "constraints": lambda p: -1.0, **CALL}
    result = diffolve.maximize(lambda p: p["a"], {"a": Real(1, 100, log=True)}, **call)
    assert result.params["a"] == pytest.approx(10) and result.conclusions == {"seen": result.x}
    assert (result.fun, result.fun_error, result.violation, result.violated) == (
        7,
        0.5,
        0.25,
        ("g0",),
    )


@pytest.mark.parametrize(
    "answer, message",
    [
        ([1], "expected a mapping"),
        ({"handle": object()}, "not plain"),
        ({"estimate": {"x": [0, 0]}}, 'a value "f"'),
        ({"estimate": {"x": [0, 9], "f": 0}}, "outside"),
    ],
)
def test_a_wrong_answer_names_its_part(answer, message):
    with pytest.raises(PluginError, match=f"conclude.*{message}"):
        diffolve.minimize(sph, B2, config=with_extras(lambda _: answer), **CALL)
