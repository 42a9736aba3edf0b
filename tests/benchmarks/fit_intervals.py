"""Profile intervals: how often the 95% intervals hold the truth, beside value ± t · stderr.

The model is a·(1 − exp(−k·t)), measured at eight times that end well before it levels off, so a and
k trade off along a curved valley. Each data set is fitted by `local` from the truth. The robust
case has 30 times, and a tenth of its data scatter ten times as widely. The script also gives the
largest disagreement with lmfit on a milder decay, as a share of the distance from value to end.

    python fit_intervals.py [--sets 500]
"""

import argparse

import numpy as np
from scipy import stats

import diffolve

TRUTH = {"a": 10.0, "k": 0.3}
SPACE = {"a": diffolve.Real(0.1, 1e4, log=True), "k": diffolve.Real(1e-4, 100, log=True)}
NOISE = 1.0
CASES = {
    "estimated scatter": (8, 0.0, {}),
    "absolute sigma": (8, 0.0, {"sigma": NOISE, "absolute_sigma": True}),
    "soft_l1, with outliers": (30, 0.1, {"loss": "soft_l1", "f_scale": NOISE}),
}


def rise(t, a, k):
    return a * -np.expm1(-k * t)


def print_coverage(name, sets):
    (count, outliers, settings), rng = CASES[name], np.random.default_rng(0)
    t, truth, held = np.linspace(0.5, 4, count), np.array([*TRUTH.values()]), []
    for _ in range(sets):
        y = rise(t, **TRUTH) + rng.normal(0, np.where(rng.random(count) < outliers, 10, 1) * NOISE)
        result = diffolve.fit_curve(rise, t, y, SPACE, x0=TRUTH, config="local", **settings)
        low, high = (intervals := result.intervals()).T
        reach = stats.t.ppf(0.975, np.inf if "sigma" in settings else result.dof) * result.stderr
        inside = (low <= truth) & (truth <= high)
        held.append([inside, intervals.at_bound.any(axis=1), ~(abs(result.x - truth) > reach)])
    profile, bound, plain = (f"{a:.1%}, {k:.1%}" for a, k in np.mean(held, axis=0))
    print(f"{name}: a and k by profile {profile}, at a bound {bound}; by standard errors {plain}")


def print_agreement(sets=20):
    import lmfit

    def decay(t, a, k, c):
        return a * np.exp(-k * t) + c

    t, truth, rng = np.linspace(0, 5, 30), {"a": 2, "k": 1, "c": 0.5}, np.random.default_rng(0)
    ends, bands = [], []
    for _ in range(sets):
        y = decay(t, **truth) + rng.normal(0, 0.1, len(t))
        ours = diffolve.fit_curve(decay, t, y, dict.fromkeys(truth, (-9, 9)), seed=1)
        theirs = lmfit.Model(decay).fit(y, t=t, **truth)
        found = theirs.conf_interval(sigmas=[0.95])
        wanted = np.array([[found[name][0][1], found[name][2][1]] for name in truth])
        ends.append(abs((ours.intervals() - wanted) / (wanted - ours.x[:, None])).max())
        band = ours.propagate(lambda p: decay(t, **p))[1] * stats.t.ppf(0.975, ours.dof)
        bands.append(abs(band / theirs.eval_uncertainty(sigma=0.95) - 1).max())
    print(f"against lmfit: intervals {max(ends):.3%}, bands {max(bands):.3%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=500)
    for case in CASES:
        print_coverage(case, parser.parse_args().sets)
    print_agreement()
