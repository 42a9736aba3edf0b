"""Whether a fit's standard errors are true, and whether they agree with those of other libraries.

Each kind of fit gets new simulated data in each run. An interval is the value ± the standard error
times the 97.5% quantile: Student's where the scatter is estimated, and else the normal one. A
variable without an error counts as a miss. The fits start a fifth above the true values.

The comparison gives the largest relative difference in the values, the errors and the criteria.

    python fit_errors.py [--runs 500]
"""

import argparse
import functools

import lmfit
import numpy as np
from scipy import optimize, stats

import diffolve

T = np.linspace(0, 5, 60)
TRUTH = np.array([2.0, 0.7, 0.5])
BOX = [(0, 10), (0.01, 5), (-5, 5)]
SEARCH = {"config": None, "budget": 800}  # where a descent alone will not do
SIGMA = np.linspace(0.01, 0.08, len(T))
COVARIANCE = np.outer(SIGMA, SIGMA) * 0.7 ** abs(np.arange(len(T)) - np.arange(len(T))[:, None])


def decay(t, a, k, c):
    return a * np.exp(-k * t) + c


CURVE = decay(T, *TRUTH)


def fitted(y, model=decay, **given):
    settings = {"x0": 1.2 * TRUTH, "config": "local", "seed": 1} | given
    return diffolve.fit(lambda p: model(T, *p) - y, BOX, **settings)


def weighted(rng, **given):
    return fitted(rng.normal(CURVE, SIGMA), sigma=SIGMA, **given)


def correlated(rng, **given):
    return fitted(rng.multivariate_normal(CURVE, COVARIANCE), sigma=COVARIANCE, **given)


def with_outliers(rng):
    """The data, of which a tenth have 20 times the noise."""
    return rng.normal(CURVE, np.where(rng.random(len(T)) < 0.1, 0.6, 0.03))


def robust(rng, **given):
    return fitted(with_outliers(rng), sigma=0.03, f_scale=2.0, **given)


def constrained(rng, least):
    """The truth lies on the constraint a + k ≤ 2.7, which `least` may make an equality."""
    total = optimize.LinearConstraint([1, 1, 0], least, 2.7)
    return fitted(rng.normal(CURVE, 0.03), constraints=total, **SEARCH)


def rounded(rng):
    def model(t, *p):
        return decay(t, *p).round(2)

    return fitted(rng.normal(CURVE, 0.03), model, **SEARCH)


def likelihood(rng):
    """Poisson counts whose mean is 20 times the curve."""
    counts = rng.poisson(20 * CURVE)

    def minus_log_likelihood(p):
        mean = 20 * decay(T, *p)
        return np.sum(mean - counts * np.log(mean)) if mean.min() > 0 else np.nan

    return diffolve.fit(
        minus_log_likelihood, BOX, likelihood=True, x0=1.2 * TRUTH, budget=800, seed=1
    )


KINDS = {
    "weighted": (weighted, {}),
    "weighted, absolute": (weighted, {"absolute_sigma": True}),
    "correlated": (correlated, {}),
    "correlated, absolute": (correlated, {"absolute_sigma": True}),
    **{loss: (robust, {"loss": loss}) for loss in ("huber", "soft_l1", "cauchy")},
    "arctan": (robust, {"loss": "arctan"} | SEARCH),
    "huber, absolute": (robust, {"loss": "huber", "absolute_sigma": True}),
    "cauchy, absolute": (robust, {"loss": "cauchy", "absolute_sigma": True}),
    "equality": (constrained, {"least": 2.7}),
    "inequality": (constrained, {"least": -np.inf}),
    "rounded": (rounded, {}),
    "likelihood": (likelihood, {}),
}


def coverage(name, runs):
    simulate, settings = KINDS[name]
    covered, converged = [], 0
    for seed in range(runs):
        result = simulate(np.random.default_rng(seed), **settings)
        is_known = result.dof is None or settings.get("absolute_sigma")
        quantile = stats.norm.ppf(0.975) if is_known else stats.t.ppf(0.975, result.dof)
        reach = quantile * result.stderr
        covered.append((abs(result.x - TRUTH) <= reach) & np.isfinite(reach))
        converged += result.converged
    shares = "  ".join(f"{share:.1%}" for share in np.mean(covered, axis=0))
    print(f"{name:22} covered {shares}; converged {converged} of {runs}", flush=True)


def report(name, **pairs):
    gaps = (f"{what} {np.max(abs(np.divide(*pair) - 1)):.0e}" for what, pair in pairs.items())
    print(f"{name:34}", ", ".join(gaps))


def agreement():
    rng, by_default = np.random.default_rng(0), functools.partial(fitted, x0=None, config=None)
    y = rng.normal(CURVE, SIGMA)
    for name, sigma in {"weighted": SIGMA, "correlated": COVARIANCE}.items():
        for absolute in (False, True):
            settings = {"sigma": sigma, "absolute_sigma": absolute}
            ours = by_default(y, **settings)
            x, covariance = optimize.curve_fit(decay, T, y, TRUTH, **settings)
            errors = ours.stderr, np.sqrt(covariance.diagonal())
            report(f"curve_fit, {name}" + ", absolute" * absolute, x=(ours.x, x), errors=errors)

    ours = by_default(y, sigma=SIGMA)
    theirs = lmfit.Model(decay).fit(y, t=T, weights=1 / SIGMA, a=2, k=0.7, c=0.5)
    x, errors = np.transpose([(each.value, each.stderr) for each in theirs.params.values()])
    criteria = [ours.aic, ours.bic], [theirs.aic, theirs.bic]
    report("lmfit", x=(ours.x, x), errors=(ours.stderr, errors), criteria=criteria)

    y = with_outliers(rng)
    for loss in ("huber", "soft_l1", "cauchy", "arctan"):
        settings = {"loss": loss, "f_scale": 0.06}
        ours = by_default(y, **settings)
        theirs = optimize.least_squares(lambda p: decay(T, *p) - y, TRUTH, **settings)
        report(f"least_squares, {loss}", x=(ours.x, theirs.x), fun=(ours.fun, 2 * theirs.cost))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=500, help="of each kind of fit")
    runs = parser.parse_args().runs
    agreement()
    for kind in KINDS:
        coverage(kind, runs)
