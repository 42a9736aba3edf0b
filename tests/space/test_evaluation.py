"""`Evaluation`: one call gives the value, the constraints and the outputs."""

import json

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

import diffolve
from diffolve import ConfigError, Evaluation, Optimizer
from support.runs import B2, Recorded, assert_same_run, sph

CALL = {"bounds": B2, "budget": 800, "seed": 1}
APART = [lambda x: 1 - x[..., 0], lambda x: x[..., 1] - 4, NonlinearConstraint(sph, 5, 5)]


def simulate(x):
    limits = {"right": 1 - x[..., 0], "low": x[..., 1] - 4}
    return Evaluation(sph(x - 1), limits, [sph(x) - 5], {"at": x, "first": x[..., 0]})


@pytest.mark.parametrize(
    "settings",
    [{}, {"vectorized": True}, {"workers": 2}, {"cache": True}, {"progress": True}],
    ids=str,
)
def test_one_call_gives_the_run_of_separate_functions(settings):
    objective = Recorded(simulate)
    result = diffolve.minimize(objective, **CALL, **settings)
    assert_same_run(result, diffolve.minimize(lambda x: sph(x - 1), constraints=APART, **CALL))
    x = result.x
    assert result.constraints == {"right": 1 - x[0], "low": x[1] - 4, "h0": sph(x) - 5}
    assert (result.outputs["at"] == x).all() and result.outputs["first"] == x[0]
    assert "workers" in settings or "cache" in settings or len(objective.points) == 800
    assert json.loads(json.dumps(result.to_dict()))["outputs"]["at"] == x.tolist()


@pytest.mark.parametrize("form", [list, np.column_stack, lambda g: np.column_stack(g).tolist()])
def test_vectorized_constraints_come_one_by_one_or_as_a_table(form):
    def objective(x):
        return Evaluation(sph(x), form([1 - x[:, 0], 2 - x[:, 1], -9 - x[:, 0], -9 - x[:, 1]]))

    result = diffolve.minimize(objective, vectorized=True, config={"population": 4}, **CALL)
    assert [*result.constraints.values()] == [*([1, 2] - result.x), *(-9 - result.x)]


def test_it_combines_with_constraints_and_names_may_come_in_any_order():
    def objective(x):
        limits = [("top", x[1] - 9), ("sides", x - 7)]
        return Evaluation(sph(x), dict(limits[:: 1 if x[0] > 1.1 else -1]))

    result = diffolve.minimize(objective, constraints=lambda x: 1 - x[0], **CALL)
    x = result.x
    assert result.constraints == {
        "g0": 1 - x[0],
        "top": x[1] - 9,
        "sides[0]": x[0] - 7,
        "sides[1]": x[1] - 7,
    }
    assert result.feasible and result.fun == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("width", [False, 8])
@pytest.mark.parametrize("constraints", [(), lambda x: x[1] - 3])
def test_failed_points_need_no_constraints_even_if_all_the_first_ones_fail(width, constraints):
    calls = []

    def objective(x):
        calls.append(x)
        return np.nan if len(calls) < 95 or x[1] > 4 else Evaluation(sph(x), {"right": 1 - x[0]})

    result = diffolve.minimize(
        objective,
        B2,
        config={"population": 16},
        budget=900,
        seed=1,
        constraints=constraints,
        asynchronous=width,
    )
    assert result.feasible and result.fun == pytest.approx(1, abs=0.01)


def test_an_infeasible_result_names_what_it_breaks():
    def objective(x):
        return Evaluation(
            sph(x), {"stress": 7 - x[0], "size": -1}, {"balance": 0.0, "heat": x[1] + 6}
        )

    result = diffolve.minimize(objective, **CALL)
    assert result.violated == ("stress", "heat") and "violated: stress = 2, heat = 1" in repr(
        result
    )


@pytest.mark.parametrize(
    "returned, message",
    [
        (lambda x: Evaluation(1.0, {"a" if x[0] > 0 else "b": 0.0}), "earlier points had"),
        (lambda x: Evaluation(1.0, [0.0]) if x[0] > 0 else 1.0, "earlier points had"),
        (lambda x: Evaluation(1.0, {"a": 0.0}, {"a": 0.0}), "two constraints are called 'a'"),
        (lambda x: Evaluation(1.0, [x[0] > 0, 1.0]), "inequalities"),
        (lambda x: Evaluation(1.0, outputs={"mesh": object()}), "the output 'mesh'"),
        (lambda x: Evaluation(1.0, outputs=[1.0]), "outputs need text as names"),
        (lambda x: Evaluation("1"), "one real number"),
    ],
)
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_a_malformed_evaluation_is_an_error(returned, message, on_error):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        diffolve.minimize(returned, on_error=on_error, **CALL)
    assert caught.value.diffolve_result.nfailed == 0


def test_outputs_are_copied_and_survive_a_checkpoint(tmp_path):
    buffer = np.zeros(2)

    def objective(x):
        buffer[:] = x
        return Evaluation(sph(x), {"right": 1 - x[0]}, outputs={"at": buffer, "solver": "rk4"})

    result = diffolve.minimize(objective, checkpoint=tmp_path / "run", **CALL)
    again = diffolve.minimize(objective, checkpoint=tmp_path / "run", **CALL)
    assert again.to_dict() == result.to_dict() | {"restored": 800}
    assert (again.outputs["at"] == again.x).all()
    with pytest.raises(ConfigError, match="other constraints"):
        diffolve.minimize(
            lambda x: Evaluation(sph(x), {"left": 1 - x[0]}), checkpoint=tmp_path / "run", **CALL
        )


@pytest.mark.parametrize("form", [simulate, lambda points: [*map(simulate, points)]])
def test_tell_takes_evaluations(form):
    optimizer = Optimizer(**CALL)
    while not optimizer.done:
        optimizer.tell(form(optimizer.ask()[:7]))
    assert optimizer.result().to_dict() == diffolve.minimize(simulate, **CALL).to_dict()
