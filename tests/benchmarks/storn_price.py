"""DE/rand/1/bin against Table 2 of Storn and Price (1997): evaluations to reach a target.

The paper enforces no bounds; its range only places the first population. So the box here is a
million times wider, and the first population is passed as `x0`. Each row is the mean of 100 runs,
over those that reach the target within ten times the published count. It should be within 10% of
the published mean of 20 runs. Ackley's function has the usual 0.2 where the paper prints 0.02.
"""

import numpy as np

import diffolve

RUNS = 100


def ellipsoid(x):
    return ((np.arange(1, x.shape[1] + 1) * x) ** 2).sum(axis=1)


def rastrigin(x):
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1)


def griewank(x):
    waves = np.cos(x / np.sqrt(np.arange(1, x.shape[1] + 1)))
    return (x**2).sum(axis=1) / 4000 - waves.prod(axis=1) + 1


def ackley(x):
    funnel = np.exp(-0.2 * np.sqrt((x**2).mean(axis=1)))
    return 20 + np.e - 20 * funnel - np.exp(np.cos(2 * np.pi * x).mean(axis=1))


TABLE = [  # function, variables, range, target, members, CR, published evaluations
    (ellipsoid, 30, 1, 1e-10, 20, 0.1, 16907),
    (rastrigin, 20, 600, 0.9, 25, 0.0, 12971),
    (griewank, 20, 600, 1e-3, 20, 0.1, 8691),
    (ackley, 30, 30, 1e-3, 20, 0.1, 12481),
]

if __name__ == "__main__":
    for function, dim, reach, target, members, CR, published in TABLE:
        config = {
            "population": members,
            "control": {"F": 0.5, "CR": CR},
            "stopping": {"target": {"value": target}},
        }
        results = [
            diffolve.minimize(
                function,
                [(-1e6 * reach, 1e6 * reach)] * dim,
                x0=np.random.default_rng(seed).uniform(-reach, reach, (members, dim)),
                config=config,
                budget=10 * published,
                seed=seed,
                vectorized=True,
            )
            for seed in range(RUNS)
        ]
        counts = [result.history[-1][0] for result in results if result.stop_reason == "target"]
        ratio = np.mean(counts) / published
        print(
            f"{function.__name__:10} {np.mean(counts):6.0f} evaluations, published {published:5}, "
            f"ratio {ratio:.3f} ({'within' if abs(ratio - 1) <= 0.1 else 'NOT within'} 10%), "
            f"{len(counts)} of {RUNS} runs reached the target"
        )
