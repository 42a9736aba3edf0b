"""What `auto` loses without each of its special parts, on the kind of problem that the part is for.

A is the chance that a run without the part ends better than one with it, with ties as halves. The
values are medians, and an infeasible answer counts as inf. `ablation/` has the general searches.

    python parts.py [PART ...] [--seeds 12]
"""

import argparse

import numpy as np
from _combinatorial import KINDS
from ablation.models import cluster
from scipy.optimize import NonlinearConstraint, rosen

import diffolve
from diffolve_auto.preset import AUTO


def rugged(x):
    z = np.cumsum(x - 0.7, axis=1)
    return (z**2 + 10 * (1 - np.cos(2 * np.pi * z))).sum(axis=1)


def schwefel(x):
    z = x + 0.2 * np.roll(x, 1, axis=1)
    return (418.9829 - z.clip(-500, 500) * np.sin(np.sqrt(abs(z.clip(-500, 500))))).sum(axis=1)


def on_a_sphere(rng):
    radius = NonlinearConstraint(lambda x: (x * x).sum(axis=1), 9, 9)
    return rugged, [(-5, 5)] * 5, {"budget": 5000, "constraints": radius}


def drawn(kind, budget):
    def problem(rng):
        instance = KINDS[kind](rng)
        return instance.objective, instance.space, {"budget": budget}

    return problem


def uneven_shares(rng):
    best, weights = rng.dirichlet(np.full(30, 0.3)), 10 ** rng.uniform(0, 2, 30)
    return lambda x: (x - best) ** 2 @ weights, [diffolve.Simplex(30)], {"budget": 3000}


def valley(x):
    return rosen(x.T)


def noisy_valley(rng):
    def measured(x):
        return valley(x) + rng.normal(size=len(x))

    return measured, [(-3, 3)] * 4, {"budget": 4000, "noisy": True}


PROBLEMS = {
    "surrogate": drawn("valley", 80),
    "anneal": drawn("tour", 4000),
    "revive": uneven_shares,
    "noisy-cma": noisy_valley,
    "gradient-repair": on_a_sphere,
    "polish": lambda rng: (cluster, [(0, 3)] * 15, {"budget": 4000}),
    "opening": lambda rng: (schwefel, [(-500, 500)] * 8, {"budget": 30_000}),
    "restart": lambda rng: (rugged, [(-5, 5)] * 4, {"budget": 30_000}),
}


def final_value(problem, seed, without=None):
    objective, bounds, settings = problem(np.random.default_rng(seed))
    extras = [e for e in AUTO["extras"] if without != (e if isinstance(e, str) else e["name"])]
    config = {**AUTO, "extras": extras}
    result = diffolve.minimize(
        objective, bounds, config=config, seed=seed, vectorized=True, **settings
    )
    if settings.get("noisy"):
        return rosen(result.x)
    return result.fun if result.feasible else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=12)
    arguments = parser.parse_args()
    print("| Part | With it | Without it | A |\n|---|--:|--:|--:|")
    for part in arguments.parts:
        whole, cut = (
            np.array([final_value(PROBLEMS[part], s, without) for s in range(arguments.seeds)])
            for without in (None, part)
        )
        tie = np.isclose(cut[:, None], whole, rtol=1e-9, atol=1e-9)
        chance = np.where(tie, 0.5, cut[:, None] < whole).mean()
        print(f"| `{part}` | {np.median(whole):.4g} | {np.median(cut):.4g} | {chance:.2f} |")


if __name__ == "__main__":
    main()
