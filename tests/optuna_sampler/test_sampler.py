"""The sampler in real studies."""

import collections
import pickle
import subprocess
import sys
import time

import numpy as np
import optuna
import pytest

from diffolve import ConfigError
from diffolve.optuna import Sampler, search


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def run(objective, trials, sampler=None, n_jobs=1, **settings):
    study = optuna.create_study(sampler=sampler or Sampler(seed=1), **settings)
    study.optimize(objective, n_trials=trials, n_jobs=n_jobs, catch=ZeroDivisionError)
    return study


def params(study):
    return [trial.params for trial in study.trials]


class Watched(Sampler):
    """Counts how often each parameter was not the one that the search chose."""

    def __init__(self):
        super().__init__(seed=1)
        self.independent = collections.Counter()

    def sample_independent(self, study, trial, name, distribution):
        self.independent[name] += 1
        return super().sample_independent(study, trial, name, distribution)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_finds_the_optimum_in_either_direction(direction, sign):
    assert abs(run(lambda t: sign * bowl(t), 30, direction=direction).best_value) < 0.02


def test_every_kind_of_distribution_is_random_only_in_the_first_trial():
    def objective(trial):
        return (
            abs(np.log10(trial.suggest_float("rate", 1e-9, 1, log=True)) + 6)
            + trial.suggest_float("share", -0.3, 0.7, step=0.1)
            + trial.suggest_int("odd", 3, 9, step=2)
            + np.log(trial.suggest_int("size", 1, 1000, log=True))
            + (trial.suggest_categorical("kind", ["a", None, 2.5]) is not None)
            + trial.suggest_int("fixed", 0, 0)
        )

    study = run(objective, 40, Watched())
    assert set(study.sampler.independent.values()) == {1} and study.best_value < 3.5


def test_conditions_on_choices_and_counts_are_found():
    def objective(trial):
        if trial.suggest_categorical("model", ["line", "net"]) == "line":
            return 1 + trial.suggest_float("slope", 0, 1)
        layers = trial.suggest_int("layers", 1, 3)
        return np.mean([trial.suggest_float(f"width{i}", 0, 1) for i in range(layers)])

    study = run(objective, 40, Watched())
    conditions = study.sampler._search.space.conditions
    assert conditions["slope"] == {"model": [0]} and conditions["layers"] == {"model": [1]}
    assert conditions["width2"] == {"layers": [3]}
    assert max(study.sampler.independent.values()) <= 3 and study.best_value < 0.01


def test_a_range_that_depends_on_another_parameter_is_searched():
    def objective(trial):
        x = trial.suggest_float("x", 1, 5)
        return (x - 3) ** 2 + (trial.suggest_float("y", 0, x) - 2) ** 2

    assert run(objective, 35).best_value < 0.02


@pytest.mark.parametrize(("low", "high"), [(-50, 50), (20, 30)])
def test_a_range_that_is_edited_is_followed(low, high):
    study = run(lambda t: abs(t.suggest_float("x", 0, 1) - 24), 12)
    study.optimize(lambda t: abs(t.suggest_float("x", low, high) - 24), n_trials=25)
    assert study.best_value < 0.1


@pytest.mark.parametrize("earlier", [25, 450])
def test_a_parameter_that_is_added_later_is_searched(earlier):
    study = run(bowl, earlier, optuna.samplers.RandomSampler(1))
    study.sampler = Sampler(seed=1)
    study.optimize(lambda t: 50 + bowl(t) + (t.suggest_float("z", -5, 5) - 3) ** 2, n_trials=35)
    assert min(each.value for each in study.trials[earlier:]) < 50.05


def test_a_parameter_that_comes_and_goes_is_not_taken_for_an_added_one():
    def objective(trial):
        return bowl(trial) + (trial.suggest_float("z", 0, 1) if trial.number in (5, 6) else 0)

    study = run(objective, 25)
    assert not study.sampler._search.space.added and study.best_value < 0.05


def test_a_used_sampler_does_not_mix_up_studies_of_one_name():
    def continued(sampler):
        study = run(lambda t: -bowl(t), 16, optuna.samplers.RandomSampler(1), study_name="a")
        study.sampler = sampler
        study.optimize(lambda t: -bowl(t), n_trials=3)
        return params(study)

    assert continued(run(bowl, 12, study_name="a").sampler) == continued(Sampler(seed=1))


@pytest.mark.parametrize("ending", [ZeroDivisionError, optuna.TrialPruned, np.nan, np.inf])
def test_it_learns_to_avoid_trials_without_a_value(ending):
    def objective(trial):
        if trial.suggest_float("x", -5, 5) > -1:
            return bowl(trial)
        if isinstance(ending, float):
            return ending
        raise ending

    study = run(objective, 40)
    assert study.best_value < 0.3
    assert sum(each["x"] <= -1 for each in params(study)[20:]) <= 5


def test_constraints_are_met_even_if_only_some_trials_set_them():
    def objective(trial):
        value = bowl(trial)
        if trial.number > 2:
            trial.set_constraint("x at most 0", trial.params["x"])
        return value + 100 * (trial.number <= 2)

    assert 1 <= run(objective, 45).best_value < 1.3


@pytest.mark.parametrize("fixed", [{"x": 0.31, "y": 0.77}, {"x": 0.31}])
def test_the_search_goes_on_from_an_enqueued_trial(fixed):
    def needle(trial):
        trial.suggest_float("y", 0, 1)
        return min(abs(trial.suggest_float("x", -10, 10) - 0.3), 0.05)

    study = run(needle, 11)
    study.enqueue_trial(fixed)
    study.optimize(needle, n_trials=2)
    assert study.sampler._search.optimizer.result().params["x"] == pytest.approx(0.31, abs=0.02)


@pytest.mark.parametrize(("config", "trials"), [(None, 30), ("pareto", 150)])
def test_several_objectives_with_their_own_directions(config, trials):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", -1, 1)
        return x + y * y, 1000 * (x - y * y)

    study = run(
        objective, trials, Sampler(seed=1, config=config), directions=["minimize", "maximize"]
    )
    near = [each.params["x"] for each in study.best_trials if abs(each.params["y"]) < 0.1]
    assert len(near) >= 8 and np.ptp(near) > 0.6


@pytest.mark.parametrize("objectives", [1, 2])
def test_a_long_study_hands_over_and_keeps_few_trials(objectives):
    def objective(trial):
        return [bowl(trial), trial.params["x"]][:objectives]

    directions = ["minimize"] * objectives
    study = run(objective, 450, optuna.samplers.RandomSampler(1), directions=directions)
    study.sampler = Sampler(seed=1)
    study.optimize(objective, n_trials=150)
    assert min(each.values[0] for each in study.trials[450:]) < (1e-8, 0.1)[objectives - 1]
    assert len(study.sampler._search.kept) <= search._MOST_KEPT + 1


def test_a_study_may_outlast_its_budget_or_its_space():
    assert run(bowl, 35, Sampler(seed=1, budget=12)).best_value < 0.05
    study = run(lambda t: t.suggest_int("n", 0, 4), 20)
    assert {each["n"] for each in params(study)[:12]} == {0, 1, 2, 3, 4}


def test_threads_share_the_search():
    def waiting(trial):
        value = bowl(trial)
        time.sleep(0.002)
        return value

    study = run(waiting, 60, n_jobs=3)
    assert all(each.value is not None for each in study.trials) and study.best_value < 0.5


def test_a_batch_gets_different_points_even_past_the_budget():
    study = run(bowl, 15, Sampler(seed=1, budget=20))
    trials = [study.ask() for _ in range(8)]
    values = [*map(bowl, trials)]
    for trial, value in zip(trials[::-1], values[::-1], strict=True):
        study.tell(trial, value)
    study.optimize(bowl, n_trials=10)
    assert len(set(values)) == 8 and study.best_value < 0.05


def test_hyperband_shows_the_sampler_one_bracket_at_a_time():
    def objective(trial):
        value = bowl(trial)
        for step in range(9):
            trial.report(value + 1 / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    pruner = optuna.pruners.HyperbandPruner(max_resource=9)
    samplers = (Sampler(seed=seed) for seed in range(5))
    studies = [run(objective, 40, each, pruner=pruner, study_name="brackets") for each in samplers]
    assert np.median([study.best_value for study in studies]) < 0.15  # random points give 0.55


def test_a_seed_repeats_a_study_even_across_a_pickle_or_with_a_used_sampler():
    whole, part = run(bowl, 18, study_name="a"), run(bowl, 13)
    part = pickle.loads(pickle.dumps(part))
    part.optimize(bowl, n_trials=5)
    assert params(part) == params(whole) == params(run(bowl, 18, whole.sampler, study_name="a"))
    assert params(run(bowl, 2, Sampler(seed=2))) != params(whole)[:2]


WORKER = """
import sys, optuna, diffolve
storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(sys.argv[1]))
study = optuna.load_study(study_name="s", storage=storage, sampler=diffolve.optuna.Sampler(seed=1))
study.optimize(lambda t: sum(t.suggest_float(n, -5, 5) ** 2 for n in "xy"), n_trials=12)
"""


@pytest.mark.slow
def test_processes_with_one_seed_share_a_study_which_is_then_loaded(tmp_path):
    path = str(tmp_path / "study.log")
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(path))
    optuna.create_study(study_name="s", storage=storage)
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, path]) for _ in range(2)]
    assert [each.wait() for each in workers] == [0, 0]
    study = optuna.load_study(study_name="s", storage=storage, sampler=Watched())
    study.optimize(lambda t: sum(t.suggest_float(n, -5, 5) ** 2 for n in "xy"), n_trials=6)
    assert len({(each["x"], each["y"]) for each in params(study)}) == 30
    assert not study.sampler.independent and study.best_value < 0.1


@pytest.mark.parametrize(
    "settings",
    [{"config": "atuo"}, {"budget": 0}, {"seed": -1}, {"config": {"stopping": ["stall"]}}],
)
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(ConfigError):
        Sampler(**settings)


def test_optuna_is_needed_only_on_first_use_and_the_error_names_the_extra():
    code = "import sys; sys.modules['optuna'] = None; import diffolve; print('in'); diffolve.optuna"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "in\n" and 'pip install ".[optuna]"' in done.stderr
