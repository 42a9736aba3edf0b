import numpy as np
import pytest
from scipy import stats

import diffolve
from diffolve import ConfigError, Optimizer

BOX = [(-5, 5)] * 6


def sphere(x):
    return (x**2).sum(axis=-1)


def solve(config, bounds=BOX, **given):
    settings = {"budget": 4000, "seed": 1, "vectorized": True} | given
    return diffolve.minimize(
        sphere, bounds, config={"preset": "DE/rand/1/bin"} | config, **settings
    )


def pool(*parts, **options):
    return {"name": "pool", "parts": parts, **options}


def constant(at):
    return lambda parents: np.full(parents.x.shape, at)


def shifted(by):
    return lambda mutants: mutants + by


def first_trials(config, size=400):
    optimizer = Optimizer(BOX, config={"population": size, **config}, seed=3)
    optimizer.tell(sphere(optimizer.ask()))
    return optimizer.ask()[:, 0]


@pytest.mark.parametrize(
    ("slot", "part"),
    [("mutation", "current-to-pbest"), ("crossover", "exponential"), ("control", "shade")],
)
def test_a_pool_of_one_part_is_as_good_as_that_part(slot, part):
    alone, pooled = (
        [solve({slot: each}, seed=seed, budget=2000).fun for seed in range(12)]
        for each in (part, pool(part))
    )
    assert stats.ranksums(alone, pooled).pvalue > 0.01


@pytest.mark.parametrize(
    "useless",
    [lambda run, parents, rng: rng.uniform(-5, 5, parents.x.shape), lambda parents: parents.x],
)
@pytest.mark.parametrize("mode", [{}, {"asynchronous": 8}])
def test_a_useless_part_is_dropped(useless, mode):
    traces = solve({"mutation": pool("rand", useless)}, **mode).traces
    assert traces["share of mutation 0 (rand)"][-1, 1] > 0.9


def test_fixed_shares_hold():
    mutation = pool(constant(0), constant(1), constant(2), shares=[3, 0, 1])
    counts = np.bincount(first_trials({"mutation": mutation, "crossover": "none"}).astype(int))
    assert counts[1] == 0 and stats.binomtest(counts[0], 400, 0.75).pvalue > 0.01
    share = solve({"mutation": mutation}).traces["share of mutation 0 (<lambda>)"]
    assert (share[:, 1] == 0.75).all()


def observed(mutation, control="fixed"):
    """For each of 9 generations, its trials' parts and its outcome; and part 1's share after it."""
    seen = []

    def after_generation(outcome):
        seen.append((outcome.params["pool g"].ravel().astype(int), outcome))

    config = {"mutation": mutation | {"group": "g"}, "control": control}
    traces = solve(config | {"extras": [after_generation]}, BOX[:4], budget=400).traces
    return seen, traces["share of mutation 1 (best)"][:, 1]


def test_shares_follow_the_faded_success_rates():
    seen, traced = observed(pool("rand", "best", "current-to-rand", window=4, floor=0.25))
    tried, won = [0] * 3, [0] * 3
    for parts, outcome in seen:
        tried, won = [0.75 * n for n in tried], [0.75 * n for n in won]
        for part, gain in zip(parts, outcome.gain, strict=True):
            tried[part] += 1
            won[part] += gain > 0
    rates = [(w + sum(won) / sum(tried)) / (n + 1) for w, n in zip(won, tried, strict=True)]
    shares = [max(rate / sum(rates), 0.25) for rate in rates]
    assert traced[-1] == pytest.approx(shares[1] / sum(shares))


def test_shares_follow_acceptance_over_a_window_and_are_dealt_out_evenly():
    seen, traced = observed(pool(lambda parents: parents.x, "best", rule="accepted", window=3))
    share = 0.5
    for finished, (parts, _) in enumerate(seen, 1):
        assert abs(parts.sum() - 40 * share) < 1
        if finished >= 3:
            window = seen[finished - 3 : finished]
            best = np.concatenate([outcome.accepted[own == 1] for own, outcome in window])
            share = (best.mean() + 0.01) / (best.mean() + 0.01 + 1.01)  # part 0 always ties
        assert traced[finished - 1] == pytest.approx(share)


@pytest.mark.parametrize("first", ["rand", lambda parents: parents.x])
def test_shares_follow_the_last_gains_from_the_start_on(first):
    seen, traced = observed(pool(first, "best", rule="gain", shares=[3, 7], start=0.45))
    assert [parts.any() for parts, _ in seen] == [False] * 4 + [True] * 5
    for (parts, outcome), share in zip(seen[3:], traced[3:], strict=True):
        gains = [outcome.gain[parts == part].sum() for part in (0, 1)]
        assert share == pytest.approx(gains[1] / sum(gains) if all(gains) else 0.7)
    assert not traced[:3].any()


def test_a_control_may_make_the_choice():
    mutation = pool("rand", "best", rule="control", shares=[1, 3])
    for parts, outcome in observed(mutation, "epsde")[0]:
        assert parts.tolist() == (outcome.params["choice"].ravel() >= 0.25).tolist()
    at_random = np.concatenate([parts for parts, _ in observed(mutation)[0]])
    assert stats.binomtest(at_random.sum(), 360, 0.75).pvalue > 0.01
    with pytest.raises(ConfigError, match="pool of controls"):
        observed(mutation, pool("epsde", "fixed", group="g"))


@pytest.mark.parametrize(("group", "expected"), [("g", {0, 3}), (None, {0, 1, 2, 3})])
def test_pools_choose_together_only_in_a_group(group, expected):
    mutation = pool(constant(0), constant(1), group=group)
    crossover = pool(shifted(0), shifted(2), group=group)
    assert set(first_trials({"mutation": mutation, "crossover": crossover})) == expected


def test_a_control_pool_leads_its_group_by_a_rule_that_another_sets():
    control = pool({"name": "fixed", "F": 0.25}, {"name": "fixed", "F": 0.5}, group="g")
    parts = (lambda parents, F, at=at: parents.x * 0 + F + at for at in (0, 1))
    config = {
        "control": control,
        "mutation": pool(*parts, group="g", rule="all"),
        "crossover": "none",
    }
    assert first_trials(config, 5).tolist() == [0.25, 1.5] * 5


def test_under_all_each_target_meets_every_combination_and_keeps_the_best():
    mutation = pool(constant(0.25), constant(1.25), rule="all")
    crossover = pool(shifted(0), shifted(2), rule="all")
    config = {"mutation": mutation, "crossover": crossover, "population": 5}
    assert first_trials(config).reshape(5, 4).tolist() == [[0.25, 1.25, 2.25, 3.25]] * 5
    assert (solve(config, budget=25).population == 0.25).all()


@pytest.mark.parametrize(
    ("mutation", "crossover", "message"),
    [
        (pool("rand", "best", group="g"), pool("none", group="g"), "has 1 parts, but another"),
        (
            pool("rand", group="g", rule="all"),
            pool("none", group="g", rule="fixed"),
            "set it in one",
        ),
        (pool("rand", shares=[1, 2]), "none", "needs 1 weights"),
        (pool("rand", shares=[0]), "none", "not all 0"),
        (pool("rand", shares=[1], rule="success"), "none", "shares is for the rule"),
        (pool("rand", rule="all", start=0.5), "none", "can have no start"),
        (pool(pool("rand", rule="all")), "none", "a pool inside a pool"),
    ],
)
def test_pools_that_cannot_work_are_refused(mutation, crossover, message):
    with pytest.raises(ConfigError, match=message):
        solve({"mutation": mutation, "crossover": crossover})
