"""What the engine promises to components."""

import numpy as np
import pytest

import diffolve
from diffolve import component, hookimpl
from support.runs import B2, Recorded, assert_same_run, finish, sph

updates = pytest.mark.parametrize("update", ["deferred", "immediate"])


def solve(f=sph, budget=60, constraints=(), **parts):
    config = {"population": 6, **parts}
    return diffolve.minimize(f, B2, config=config, budget=budget, seed=1, constraints=constraints)


def test_variants_share_their_first_population_and_other_slots_draws():
    def noisy_clip(run, x, rng):
        rng.random(7)
        return run.box.clip(x)

    assert_same_run(solve(repair=noisy_clip), solve())
    firsts = [solve(budget=6, mutation=name).population for name in ("rand", "best")]
    np.testing.assert_array_equal(*firsts)


@updates
@pytest.mark.parametrize("constraints", [[], [lambda x: 1 - x[0]]])
def test_the_outcome_describes_the_generation(update, constraints):
    outcomes = []

    def after_generation(outcome):
        outcomes.append(outcome)

    def control(parents, rng):
        return {"F": rng.random((len(parents), 1)), "CR": 0.9}

    f = Recorded()
    solve(f, 40, constraints, update=update, control=control, extras=[after_generation])
    np.testing.assert_array_equal(np.vstack([each.trials.x for each in outcomes]), f.points[6:])
    members = f.points[:6]
    for outcome in outcomes:
        assert len(outcome.params["F"]) == len(outcome.targets)
        for row, target in enumerate(outcome.targets):
            old, new = (
                (sum(max(g(x), 0) for g in constraints), sph(x))
                for x in (members[target], outcome.trials.x[row])
            )
            gain = max(old[0] - new[0] or old[1] - new[1], 0)
            assert outcome.parents.f[row] == old[1]
            assert (outcome.accepted[row], outcome.gain[row]) == (new <= old, gain)
            if new <= old:
                members[target] = outcome.trials.x[row]


def test_gains_stay_finite_when_failed_members_are_replaced():
    gains = []

    def after_generation(outcome):
        gains.append(outcome.gain)

    f = Recorded(lambda x: np.nan if len(f.calls) < 6 else sph(x))
    solve(f, extras=[after_generation])
    assert np.isfinite(gains).all() and (gains[0] > 0).all()


def test_gains_do_not_overflow():
    gains = []

    def after_generation(outcome):
        gains.append(outcome.gain)

    solve(lambda x: 1.7e308 * np.sign(x[0]), extras=[after_generation])
    assert np.isfinite(gains).all() and np.any(gains)


@updates
def test_columns_travel_with_accepted_trials(update):
    def control(run, parents):
        tags = parents.columns.get("tag", np.full((6, 1), np.nan))[:, 0]
        born = [f.values.tolist().index(value) for value in parents.f]
        np.testing.assert_array_equal(tags, [np.nan if each < 6 else each for each in born])
        return {"F": 0.3, "CR": 0.9, "tag": run.nfev + np.arange(6)}

    f = Recorded(lambda x: sph(x) + 1e-9 * len(f.calls))
    assert solve(f, control=control, update=update).nit == 9


def test_the_best_claimant_of_a_row_wins():
    f = Recorded()
    result = solve(f, budget=12, selection=lambda targets: 0 * targets)
    assert result.population_values.tolist() == [f.values[6:].min(), *f.values[1:6]]


def test_the_best_ever_is_reported_whatever_selection_keeps():
    f = Recorded()
    result = solve(f, selection=lambda targets: targets)
    assert result.fun == f.values.min() < result.population_values.min()


def test_repair_is_asked_again_if_crossover_leaves_the_box():
    f = Recorded()
    solve(f, crossover=lambda mutants: mutants + 20)
    assert (f.points[6:] == 5).all()


def test_the_best_are_kept_of_a_generous_initializer_and_of_a_shrinking_population():
    f = Recorded()
    result = solve(f, 18, initializer=lambda size, rng: rng.random((3 * size, 2)))
    assert sorted(result.population_values) == sorted(f.values)[:6]
    f = Recorded()
    result = solve(f, 9, population=lambda run: 4 if run.nfev else 9)
    assert sorted(result.population_values) == sorted(f.values)[:4]


def test_a_growing_population_is_filled_by_the_initializer():
    config = {"population": lambda run: 9 if run.generation else 5}
    batches = finish(diffolve.Optimizer(B2, config=config, budget=25, seed=1))
    assert [len(batch) for batch in batches] == [5, 5, 4, 9, 2]


def test_a_restart_draws_new_members_and_remembers_the_best():
    starts = []

    def on_start(run):
        starts.append((run.nfev, run.restarts, run.progress))

    def should_restart(run):
        return run.nfev == 12

    f = Recorded(lambda x: float(len(f.calls)))
    never = component(type("Never", (), {"should_restart": hookimpl(lambda self: False)}))
    result = solve(f, 18, extras=[on_start, never, should_restart])
    assert starts == [(0, 0, 0), (12, 1, 0)]
    assert (result.fun, result.population_values.min()) == (0, 12)


@pytest.mark.parametrize(("budget", "received"), [(100, 3), (14, 2)])
def test_a_last_proposal_is_counted_cut_to_the_budget_and_installed(budget, received):
    sizes = []

    @component
    class Finale:
        @hookimpl
        def propose(self, run):
            return np.zeros((3, 2)) if run.stop_reason and not sizes else None

        @hookimpl
        def receive(self, points):
            sizes.append(len(points))
            return np.arange(len(points))

    result = solve(budget=budget, stopping={"name": "generations", "limit": 1}, extras=[Finale])
    assert (sizes, result.nfev, result.fun) == ([received], 12 + received, 0)
    assert (result.population_values == 0).sum() == received
    assert result.stop_reason == "generations"


def test_wrappers_nest_in_the_order_of_the_config():
    @component
    class Then:
        digit: int

        @hookimpl(wrapper=True)
        def mutate(self):
            return (yield) / 10 + self.digit

    f = Recorded()
    parts = {"mutation": lambda parents: 0 * parents.x, "control": {"CR": 1}}
    solve(f, 7, extras=[Then(digit=1), Then(digit=2)], **parts)
    assert f.points[-1].tolist() == [1.2, 1.2]


def test_a_wrapper_that_changes_nothing_changes_nothing():
    @component
    class Idle:
        @hookimpl(wrapper=True)
        def mutate(self):
            return (yield)

    assert_same_run(solve(extras=[Idle]), solve())


def test_a_parameter_with_a_default_still_gets_its_argument():
    def mutate(parents, F=None):
        return 0 * parents.x + F

    f = Recorded()
    solve(f, 7, mutation=mutate, control={"F": 0.25, "CR": 1})
    assert f.points[-1].tolist() == [0.25, 0.25]


@updates
def test_a_component_may_reuse_the_array_that_it_returns(update):
    def run(reuse):
        buffer, seen = np.empty((6, 2)), []

        def crossover(mutants):
            buffer[: len(mutants)] = mutants
            return buffer[: len(mutants)] if reuse else mutants

        def after_generation(outcome):
            seen.append(outcome.trials.x.copy())

        solve(update=update, crossover=crossover, extras=[after_generation])
        return seen

    np.testing.assert_array_equal(run(reuse=True), run(reuse=False))


def test_a_control_may_update_its_own_array_while_it_learns():
    F, seen = np.full((6, 1), 0.5), []

    def after_generation(outcome):
        F[:] = 0.9
        seen.append(outcome.params["F"].max())

    solve(budget=12, control=lambda: {"F": F, "CR": 0.9}, extras=[after_generation])
    assert seen == [0.5]
