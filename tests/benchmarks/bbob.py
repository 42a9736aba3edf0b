"""Quality on the 24 noiseless BBOB functions, beside other libraries.

Each function and instance gets one run, with the seed 100·instance + function. There are 51
targets for the error, five to a decade from 100 to 1e-8. `solved` is the share that a run reaches.
`anytime` is that share averaged over 30 budgets, evenly spaced on a log scale from 10 evaluations
a variable to the whole budget, and so rewards early progress.

`--shift` moves the box and the function together. A score that falls with it owes something to
optima that lie near zero.

    python bbob.py [OPTIMIZER ...] [--dim 10] [--instances 1-5] [--per-dim 10000] [--shift 0]
"""

import ioh
import numpy as np
from _contest import CONTESTANTS, Referee, parser_for

FUNCTIONS = range(1, 25)
TARGETS = np.logspace(2, -8, 51)
DEFAULT = ["diffolve", "diffolve:auto", "diffolve:lshade", "cma", "minion:LSHADE", "scipy"]


class Function(Referee):
    def __init__(self, number, instance, dim, budget, shift):
        super().__init__([(shift - 5, shift + 5)] * dim, budget)
        self.function, self.shift = ioh.get_problem(number, instance, dim), shift
        self.optimum = self.function.optimum.y
        self.costs = []  # the evaluations that each target took, easiest first

    def judge(self, points):
        values = np.array(self.function((points - self.shift).tolist()))
        errors = values - self.optimum
        while not self.solved and (hits := errors <= TARGETS[len(self.costs)]).any():
            self.costs.append(self.spent + hits.argmax() + 1)
            self.solved = len(self.costs) == len(TARGETS)
        return values

    def scores(self):
        budgets = np.geomspace(10 * len(self.bounds), self.budget, 30)
        reached = np.searchsorted(self.costs, budgets, side="right")
        return len(self.costs) / len(TARGETS), reached.mean() / len(TARGETS)


def instances(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def mean_scores(contestant, variant, number, arguments):
    dim, scores = arguments.dim, []
    for instance in arguments.instances:
        function = Function(number, instance, dim, arguments.per_dim * dim, arguments.shift)
        scores.append(function.host(contestant, variant, 100 * instance + number).scores())
    return np.mean(scores, axis=0)


if __name__ == "__main__":
    parser = parser_for(__doc__, CONTESTANTS, DEFAULT)
    parser.add_argument("--dim", type=int, default=10, help="number of variables")
    parser.add_argument("--instances", type=instances, default="1-5", help="such as 3 or 6-10")
    parser.add_argument("--per-dim", type=int, default=10_000, help="budget for each variable")
    parser.add_argument("--shift", type=float, default=0.0, help="the centre of the box")
    arguments = parser.parse_args()
    for name, contestant, variant in arguments.optimizers:
        table = [mean_scores(contestant, variant, number, arguments) for number in FUNCTIONS]
        solved, anytime = np.transpose(table)
        print(f"{name:22} {arguments.dim}-D", end="  ")
        print(f"solved {solved.mean():.3f}  anytime {anytime.mean():.3f}")
        print("  function", *(f"{number:4}" for number in FUNCTIONS))
        print("  solved  ", *(f"{share:.2f}" for share in solved))
        print("  anytime ", *(f"{share:.2f}" for share in anytime), flush=True)
