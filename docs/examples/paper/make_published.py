"""Writes published.csv, which stands in for the file that comes with a paper.

Its rows are real runs of minionpy 1.9.1's AGSK, with its default options, on CEC 2022 in 10
variables at 200,000 evaluations. They are not the results that the authors of AGSK published. The
study does not need this script.
"""

from pathlib import Path

import minionpy

BUDGET, RUNS = 200_000, 30


def error_of_run(number, seed):
    function, values = minionpy.CEC2022Functions(number, 10), []

    def counted(points):
        values.extend(found := function(points))
        return found

    box = [(-100, 100)] * 10
    minionpy.Minimizer(counted, box, algo="AGSK", maxevals=BUDGET, seed=seed).optimize()
    return min(values[:BUDGET]) - function.get_f_opt()


if __name__ == "__main__":
    rows = [
        f"CEC2022 F{number} 10D,{seed},{error_of_run(number, seed)!r}\n"
        for number in range(1, 13)
        for seed in range(1, RUNS + 1)
    ]
    Path(__file__).with_name("published.csv").write_text("problem,seed,error\n" + "".join(rows))
