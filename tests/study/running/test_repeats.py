"""Stored runs are used for a variant as long as it repeats one of them."""

import contextlib
import functools
import re
import sqlite3
import time
from pathlib import Path

import numpy as np
import pytest
import scipy

import diffolve
from diffolve import Problem
from diffolve.study import Study
from diffolve.tune import Tuning
from support.processes import lines_of, output_of
from support.studies import fill, noise, stored, tuned

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]
OUT = Path("out")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bowl(x):
    return x @ x


def counted(x):
    with open("calls", "a") as file:
        file.write("call\n")
    return x @ x


def shaky(x):
    return x @ x + 100 * np.random.default_rng().normal()


def problem(objective=bowl, name="p", **fields):
    return Problem(name=name, objective=objective, bounds=[(-9, 9)] * 2, **fields)


def control_with(scale):
    return lambda: {"F": scale, "CR": 0.9}


def scaled(scale):
    return scale


@diffolve.component
class Holder:
    held: object = None

    @diffolve.hookimpl
    def control(self):
        return {"F": float(getattr(self.held, "mean", self.held)()), "CR": 0.9}


def study_with(control, problems=None, seeds=2):
    variants = {"plain": {}, "mine": {"control": control}}
    return Study(problems=problems or [problem()], variants=variants, budget=100, seeds=seeds)


def run(study, **options):
    return study.run(OUT, report=False, **options).runs


def change_store(statement):
    with contextlib.closing(sqlite3.connect(OUT / "study.sqlite")) as connection, connection:
        connection.execute(statement)


def as_if_stored_under_another(package):
    change_store(f"UPDATE origins SET confirmed = json_set(confirmed, '$.{package}', '0.0.1')")


def repeats_in(caplog):
    counts = re.findall(r"Repeating (\d+) of the stored runs", caplog.text)
    caplog.clear()
    return [*map(int, counts)]


@pytest.mark.parametrize("package", ["numpy", "scipy", "diffolve"])
def test_an_upgrade_costs_one_run_of_each_pair_once(caplog, package):
    problems = [problem(counted), problem(counted, "q", maximize=True)]
    settings = {"factors": {"repair": ["clip", "reflect"]}, "baselines": ["random"]}
    study = Study(problems=problems, budget=100, seeds=3, **settings)
    before = run(study)
    as_if_stored_under_another(package)
    assert study.estimate(OUT).repeats == 6
    calls = []
    for repeats in ([6], []):
        Path("calls").unlink()
        assert run(study).equals(before) and repeats_in(caplog) == repeats
        calls.append(len(lines_of(Path("calls"))))
    assert calls[0] - calls[1] == 6 * 100 and calls[1] < 100


def test_a_pair_that_an_upgrade_changed_is_set_aside_with_the_seeds_that_are_not_in_use():
    def study(seeds):
        factors = {"repair": ["clip", "reflect"]}
        return Study(problems=["camel", "spring"], factors=factors, budget=100, seeds=seeds)

    before = run(study(3))
    as_if_stored_under_another("numpy")
    change_store("UPDATE runs SET nfev = 99 WHERE problem = 'camel' AND variant = 'repair=clip'")
    with pytest.warns(UserWarning, match="3 stored runs of variant 'repair=clip' are set aside"):
        run(study(2))
    after = run(study(3))
    assert after.drop(columns="seconds").equals(before.drop(columns="seconds"))
    assert (sum(after["seconds"] != before["seconds"]), len(stored(OUT))) == (3, 12 + 3)


def test_an_optimum_that_is_given_later_costs_no_runs():
    before = run(study_with(control_with(0.5)))
    after = run(study_with(control_with(0.5), [problem(optimum=0.0)]))
    assert after["seconds"].equals(before["seconds"])


@pytest.mark.parametrize(
    "make",
    [
        control_with,
        lambda scale: Holder(held=functools.partial(scaled, scale)),
        lambda scale: Holder(held=scipy.stats.norm(scale, 1)),
    ],
)
def test_a_changed_value_in_a_part_is_noticed_and_undoing_it_brings_the_runs_back(caplog, make):
    first = run(study_with(make(0.5)))
    assert run(study_with(make(0.5))).equals(first) and repeats_in(caplog) == [1]
    with pytest.warns(UserWarning, match="2 stored runs of variant 'mine' are set aside"):
        second = run(study_with(make(0.6)))
    assert second["fun"].equals(study_with(make(0.6)).run().runs["fun"])
    assert (second["seconds"] != first["seconds"]).tolist() == (first["variant"] == "mine").tolist()
    with pytest.warns(UserWarning, match="set aside"):
        assert run(study_with(make(0.5))).equals(first)
    assert len(stored(OUT)) == 6


def test_undoing_a_change_brings_the_runs_back_after_seeds_were_added():
    first = run(study_with(control_with(0.5), seeds=1))
    with pytest.warns(UserWarning, match="set aside"):
        run(study_with(control_with(0.6), seeds=3))
    change_store("UPDATE runs SET seconds = 0 WHERE replicate = 3")  # the quickest to repeat
    with pytest.warns(UserWarning, match="set aside"):
        assert run(study_with(control_with(0.5), seeds=1)).equals(first)


def test_a_changed_global_of_a_notebook_is_noticed(tmp_path):
    script = """
        from diffolve.study import Study

        exec("def control(): return {'F': SCALE, 'CR': 0.9}")
        for SCALE in (0.5, 0.5, 0.6):
            study = Study(problems=["camel"], algorithm={"control": control}, budget=99, seeds=1)
            print(study.run("out", report=False).runs["fun"].item())
    """
    first, same, other = output_of(tmp_path, script).split()
    assert first == same != other and len(stored(OUT)) == 2


@pytest.mark.parametrize("verify", [True, False])
def test_a_change_is_noticed_in_runs_that_were_out_of_use_when_it_was_made(verify):
    both = [problem(), problem(name="q")]
    run(study_with(control_with(0.5), both[:1]))
    run(study_with(control_with(0.6), both[1:]), verify=verify)
    with pytest.warns(UserWarning, match="2 stored runs of variant 'mine' are set aside"):
        after = run(study_with(control_with(0.6), both))
    assert after["fun"].equals(study_with(control_with(0.6), both).run().runs["fun"])


def test_runs_that_failed_are_done_anew_once_the_part_is_mended():
    assert run(study_with(control_with("wrong")))["failure"].notna().sum() == 2
    with pytest.warns(UserWarning, match="set aside"):
        assert run(study_with(control_with(0.5)))["failure"].isna().all()


def test_runs_that_no_seed_repeats_stay_in_use_with_a_note():
    study = study_with(control_with(0.5), [problem(shaky)], seeds=10)
    before = run(study)
    with pytest.warns(UserWarning, match="variant 'mine' are used unchecked"):
        assert run(study).equals(before)


def test_noise_hides_no_change_of_a_control():
    run(study_with(control_with(0.5), [problem(shaky)], seeds=10))
    with pytest.warns(UserWarning, match="10 stored runs of variant 'mine' are set aside"):
        run(study_with(control_with(0.6), [problem(shaky)], seeds=10))


def test_a_change_is_looked_for_on_a_problem_without_noise():
    def study(share):
        algorithm = {"mutation": lambda parents: share * parents.x}
        problems = [problem(shaky, constraints=lambda x: -1.0), problem(name="q")]
        return Study(problems=problems, algorithm=algorithm, budget=100, seeds=10)

    run(study(0.5))
    with pytest.warns(UserWarning, match="20 stored runs of variant 'base' are set aside"):
        run(study(0.6))


def test_a_run_that_the_clock_ended_is_compared_as_far_as_both_got():
    def stop(run):
        return "time" if run.generation >= int(Path("speed").read_text()) else None

    def study(scale):
        algorithm = {"control": control_with(scale), "stopping": [stop]}
        return Study(problems=[problem()], algorithm=algorithm, budget=9999, seeds=1)

    Path("speed").write_text("20")
    before = run(study(0.5))
    Path("speed").write_text("15")
    assert run(study(0.5)).equals(before)
    with pytest.warns(UserWarning, match="set aside"):
        assert run(study(0.6))["nfev"].item() < before["nfev"].item()


def test_the_time_rule_keeps_its_runs():
    def slow_bowl(x):
        time.sleep(0.0005)
        return x @ x

    algorithm = {"stopping": {"time": {"seconds": 0.1}}}
    study = Study(problems=[problem(slow_bowl)], algorithm=algorithm, budget=1e6, seeds=1)
    before = run(study)
    as_if_stored_under_another("numpy")
    assert run(study).equals(before)


def test_levels_that_differ_only_in_a_closure_share_no_runs():
    factors = {"control": [control_with(0.5), control_with(0.6)]}
    fill(Study(problems=["camel"], factors=factors, seeds=3), OUT, noise)
    assert len(stored(OUT)) == 6


@pytest.mark.parametrize(("scale", "steps"), [(0.5, ["repair"]), (0.6, ["control", "repair"])])
def test_a_path_has_a_step_for_a_closure_that_differs(scale, steps):
    base, target = {"control": control_with(0.5)}, {"control": control_with(scale)}
    target["repair"] = "reflect"
    study = Study(problems=["camel"], design="path", algorithm=base, target=target, seeds=2)
    assert sorted(fill(study, OUT, noise).path["factor"]) == steps


def test_a_tuning_tells_closures_apart():
    def scale_of(run):
        (part,) = [part for part in run.trial.variant.method.parts if part.slot == "control"]
        return part.source()["F"]

    levels = [control_with(scale) for scale in (0.9, 0.2, 0.5)]
    tuning = Tuning(problems=["camel"], algorithm={"control": levels[0]}, space={"control": levels})
    decided = tuned(tuning, OUT, scale_of)
    assert decided.winner.changes["control"] is levels[1]
    assert decided.test["verdict"] == "better"
