"""Least squares: the 27 nonlinear regressions of NIST's Statistical Reference Datasets.

A parameter may lie within ten times its larger starting value, on either side of zero; the starts
have no other use. A run has 20,000 evaluations a parameter. It is solved when the residual sum of
squares exceeds the certified one by at most 0.01%, plus 1e-18 for Lanczos1, whose certified sum is
lost in rounding. diffolve sees NaN where a model is undefined; the others see at most 1e150.
SciPy gets a tolerance of 1e-8 and restarts, which serve it far better than its defaults.

    python fits.py --nist FOLDER [OPTIMIZER ...] [--seeds 3] [--per-dim 20000]
"""

import re
from pathlib import Path

import numpy as np
import scipy.optimize
from _contest import CONTESTANTS, Referee, parser_for, print_solved
from numpy import exp, pi

SOURCE = "https://www.itl.nist.gov/div898/strd/nls/nls_main.shtml"


def waves(x, b):
    total = b[1]
    for period, i in ((12, 2), (b[4], 5), (b[7], 8)):
        angle = 2 * pi * x / period
        total = total + b[i] * np.cos(angle) + b[i + 1] * np.sin(angle)
    return total


def two_peaks(x, b):
    first, second = (b[i] * exp(-((x - b[i + 1]) ** 2) / b[i + 2] ** 2) for i in (3, 6))
    return b[1] * exp(-b[2] * x) + first + second


def rational(x, b):
    degree = len(b) // 2
    above = sum((b[1 + k] * x**k for k in range(1, degree + 1)), b[1])
    return above / sum((b[1 + degree + k] * x**k for k in range(1, degree + 1)), 1)


FAMILIES = {  # b counts from 1, as NIST does
    "Bennett5": lambda x, b: b[1] * (b[2] + x) ** (-1 / b[3]),
    "BoxBOD Misra1a": lambda x, b: b[1] * (1 - exp(-b[2] * x)),
    "Chwirut1 Chwirut2": lambda x, b: exp(-b[1] * x) / (b[2] + b[3] * x),
    "DanWood": lambda x, b: b[1] * x ** b[2],
    "ENSO": waves,
    "Eckerle4": lambda x, b: b[1] / b[2] * exp(-0.5 * ((x - b[3]) / b[2]) ** 2),
    "Gauss1 Gauss2 Gauss3": two_peaks,
    "Hahn1 Kirby2 Thurber": rational,
    "Lanczos1 Lanczos2 Lanczos3": lambda x, b: sum(b[i] * exp(-b[i + 1] * x) for i in (1, 3, 5)),
    "MGH09": lambda x, b: b[1] * (x**2 + x * b[2]) / (x**2 + x * b[3] + b[4]),
    "MGH10": lambda x, b: b[1] * exp(b[2] / (x + b[3])),
    "MGH17": lambda x, b: b[1] + b[2] * exp(-x * b[4]) + b[3] * exp(-x * b[5]),
    "Misra1b": lambda x, b: b[1] * (1 - (1 + b[2] * x / 2) ** -2),
    "Misra1c": lambda x, b: b[1] * (1 - (1 + 2 * b[2] * x) ** -0.5),
    "Misra1d": lambda x, b: b[1] * b[2] * x / (1 + b[2] * x),
    "Nelson": lambda x, b: b[1] - b[2] * x[0] * exp(-b[3] * x[1]),
    "Rat42": lambda x, b: b[1] / (1 + exp(b[2] - b[3] * x)),
    "Rat43": lambda x, b: b[1] / (1 + exp(b[2] - b[3] * x)) ** (1 / b[4]),
    "Roszman1": lambda x, b: b[1] - b[2] * x - np.arctan(b[3] / (x - b[4])) / pi,
}
MODELS = {name: model for names, model in FAMILIES.items() for name in names.split()}


class Fit(Referee):
    def __init__(self, path, per_dim, hides_failures):
        header, _, table = path.read_text().rpartition("Data:")
        columns = np.loadtxt(table.splitlines()[1:], unpack=True)
        rows = re.findall(r"^ *b\d+ *= +(\S+) +(\S+) +(\S+)", header, re.MULTILINE)
        *starts, certified = np.array(rows, float).T
        reach = 10 * np.abs(starts).max(axis=0)
        super().__init__(zip(-reach, reach, strict=True), per_dim * len(reach))
        self.model, self.hides_failures = MODELS[path.stem], hides_failures
        self.x = columns[1:].squeeze()
        self.y = np.log(columns[0]) if path.stem == "Nelson" else columns[0]
        least = float(re.search(r"Residual Sum of Squares: +(\S+)", header)[1])
        self.goal = least * (1 + 1e-4) + 1e-18
        if not np.isclose(self.squares(certified[None])[0], least, rtol=1e-6, atol=1e-18):
            raise ValueError(f"{path}: the certified parameters do not give the certified sum")

    def squares(self, points):
        with np.errstate(all="ignore"):
            fitted = self.model(self.x, dict(enumerate(points.T[..., None], 1)))
            return np.square(self.y - fitted).sum(axis=1)

    def judge(self, points):
        sums = self.squares(points)
        self.solved = bool((sums <= self.goal).any())
        return np.fmin(sums, 1e150) if self.hides_failures else sums


def with_patient_scipy(fit, _, seed):
    settings = {"tol": 1e-8, "polish": False, "vectorized": True, "updating": "deferred"}
    rng = np.random.default_rng(seed)
    while True:
        scipy.optimize.differential_evolution(lambda x: fit(x.T), fit.bounds, rng=rng, **settings)


if __name__ == "__main__":
    default = ["diffolve", "diffolve:auto", "minion:ARRDE", "minion:LSHADE", "scipy"]
    parser = parser_for(__doc__, CONTESTANTS | {"scipy": with_patient_scipy}, default)
    parser.add_argument("--nist", type=Path, metavar="FOLDER", help="holds NIST's .dat files")
    parser.add_argument("--seeds", type=int, default=3, help="seeds count from 1 to this")
    parser.add_argument("--per-dim", type=int, default=20_000, help="budget for each parameter")
    arguments = parser.parse_args()
    paths = {name: Path(arguments.nist or "", f"{name}.dat") for name in sorted(MODELS)}
    if missing := [path.name for path in paths.values() if not path.is_file()]:
        parser.error(
            f"--nist must name a folder with NIST's data; {len(missing)} of {len(paths)} files "
            f"are missing, such as {missing[0]}. NIST publishes them at {SOURCE}"
        )
    print_solved(
        arguments.optimizers,
        arguments.seeds,
        paths,
        lambda fit, name: Fit(paths[fit], arguments.per_dim, not name.startswith("diffolve")),
    )
