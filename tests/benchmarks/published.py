"""Each paper's preset against its published mean errors, on CEC 2014 and 2017 in 10 variables.

published.csv has one row for each preset and function; docs/benchmarks/published.md names the
sources. A run has 100,000 evaluations and ends at an error of 1e-8, which counts as 0.

A row gets 10 runs and Student's two-sample test against the published mean, deviation and number
of runs. The variances are pooled, since the hypothesis is that both samples have one distribution.
The gap between the means is first cut by half a unit of the last published digit. A row with
p < 0.05 is doubtful and is tested again with 51 runs. It differs if p is then below 0.05 divided
by the number of rows (Bonferroni), so that chance alone rarely marks any row.

    python published.py [PRESET ...] [--runs FIRST ALL] [--change JSON] [--store FILE]
"""

import argparse
import csv
import dbm.dumb
import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import minionpy
import numpy as np
from scipy import stats

import diffolve

DIM, SOLVED, LEVEL = 10, 1e-8, 0.05
TARGET = {"stopping": {"target": {"value": SOLVED}}}
ROWS = list(csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines()))


def final_error(row, run):
    number = int(row["function"])
    function = getattr(minionpy, f"CEC{row['suite']}Functions")(number, DIM)
    optimum = function.get_f_opt()
    result = diffolve.minimize(
        lambda x: np.array(function(x.tolist())) - optimum,
        [(-100, 100)] * DIM,
        config={"preset": row["preset"], **TARGET, **json.loads(row["change"] or "{}")},
        budget=10_000 * DIM,
        seed=1000 * number + run,
        vectorized=True,
    )
    return result.fun if result.fun > SOLVED else 0.0


def stored_errors(row, runs, store):
    names = [f"{row['preset']}{row['change']} {row['function']} {run}" for run in range(runs)]
    for run, name in enumerate(names):
        if name not in store:
            store[name] = repr(final_error(row, run))
    return np.array([float(store[name]) for name in names])


def p_value(row, errors):
    mean, deviation = float(row["mean"]), float(row["deviation"])
    rounding = 0.5 * 10.0 ** (math.floor(math.log10(mean)) + 1 - int(row["digits"])) if mean else 0
    gap, ours = max(abs(errors.mean() - mean) - rounding, 0), errors.std(ddof=1)
    if not (ours or deviation):
        return float(gap == 0)
    return stats.ttest_ind_from_stats(gap, ours, len(errors), 0, deviation, int(row["runs"])).pvalue


def compare(preset, change, first_runs, all_runs, store):
    verdicts = []
    for row in (row | {"change": change} for row in ROWS if row["preset"] == preset):
        errors = stored_errors(row, first_runs, store)
        if p_value(row, errors) < LEVEL:
            errors = stored_errors(row, all_runs, store)
        p = p_value(row, errors)
        verdicts.append("differs" if p < LEVEL / len(ROWS) else "doubtful" if p < LEVEL else "")
        ours = f"{errors.mean():.3g} ({errors.std(ddof=1):.3g})"
        published = f"{row['mean']} ({row['deviation']})"
        print(
            f"{preset:7} F{row['function']:3} {ours:22} published {published:22} "
            f"runs {len(errors)}  p {p:<8.2g} {verdicts[-1]}",
            flush=True,
        )
    counts = {verdict: verdicts.count(verdict) for verdict in ("", "doubtful", "differs")}
    print("{}: {} agree, {} doubtful, {} differ\n".format(preset, *counts.values()))


if __name__ == "__main__":
    presets = list(dict.fromkeys(row["preset"] for row in ROWS))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("presets", nargs="*", default=presets, help=", ".join(presets))
    parser.add_argument("--runs", nargs=2, type=int, default=[10, 51], metavar=("FIRST", "ALL"))
    parser.add_argument("--change", default="", help="algorithm keys to change, as JSON")
    parser.add_argument("--store", help="keep each run's error here, to resume after a break")
    arguments = parser.parse_args()
    if unknown := set(arguments.presets) - set(presets):
        parser.error(f"no published figures for {', '.join(unknown)}")
    with (
        TemporaryDirectory() as folder,
        dbm.dumb.open(arguments.store or f"{folder}/errors") as store,
    ):
        for preset in arguments.presets:
            compare(preset, arguments.change, *arguments.runs, store)
