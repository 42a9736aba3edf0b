import numpy as np
import pytest

import diffolve
from diffolve import Optimizer, PluginError

BOX = [(-5, 5)] * 3


def sphere(x):
    return (x**2).sum(axis=-1)


def solve(config, **given):
    settings = {"budget": 1000, "seed": 1, "vectorized": True} | given
    return diffolve.minimize(sphere, BOX, config=config, **settings)


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 6}])
@pytest.mark.parametrize("update", ["deferred", "immediate"])
def test_the_usual_traces_are_what_a_listener_sees(update, mode):
    seen = {}

    def after_generation(run, outcome):
        x = run.population.x
        seen[run.nfev] = {
            "success rate": outcome.accepted.mean(),
            "population size": len(x),
            "spread": max(np.ptp(column) / 10 for column in x.T),
            **({} if mode else {f"mean {n}": outcome.params[n].mean() for n in ("F", "CR")}),
        }

    traces = solve(
        {"preset": "lshade", "update": update, "extras": after_generation}, **mode
    ).traces
    for name in seen[1000]:
        assert len(traces[name]) > 20 and traces[name][-1, 0] == 1000
        assert traces[name][:, 1] == pytest.approx([seen[n][name] for n in traces[name][:, 0]])


def test_a_parts_numbers_are_kept_and_namesakes_told_apart():
    def trace(run):
        return {"generation": run.generation, "spread": -1}

    traces = solve({"extras": [trace, trace]}).traces
    assert traces["generation"][:3].tolist() == [[80, 1], [120, 2], [160, 3]]
    assert (traces["spread"][:, 1] == -1).all()
    assert sum(name.endswith("trace: generation") for name in traces) == 1


@pytest.mark.parametrize("budget", [20_000, 1e12])
def test_traces_stay_short(budget):
    optimizer = Optimizer(BOX, config={"preset": "DE/rand/1/bin", "population": 4}, budget=budget)
    while not optimizer.done and optimizer.nfev < 20_000:
        optimizer.tell(sphere(optimizer.ask()))
    assert 25 < len(optimizer.result().traces["mean F"]) < 150


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda run: 3.0, "a mapping of names to numbers"),
        (lambda run: {"x": run.best.x}, "a mapping of names to numbers"),
        (lambda run: {f"{run.nfev} {i}": 0 for i in range(50)}, "over 200"),
    ],
)
def test_a_wrong_trace_names_its_part(answer, message):
    def trace(run):
        return answer(run)

    with pytest.raises(PluginError, match=f"extras .*trace.*{message}"):
        solve({"extras": trace})


def test_components_see_the_given_points_and_the_points_in_flight():
    seen = []

    def after_generation(run):
        seen.append((run.given.tolist(), run.in_flight, run.shared))

    solve({"extras": after_generation}, x0=[1, 2, 3], asynchronous=5)
    assert seen.pop() == ([[1, 2, 3]], 5, {})
    solve({"extras": after_generation})
    assert seen.pop() == ([], 0, {})
