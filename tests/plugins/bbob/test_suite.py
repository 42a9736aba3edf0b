import pickle

import ioh
import numpy as np
import pytest

from diffolve import ConfigError
from diffolve_bbob import suite


def test_each_problem_is_iohs_function_with_its_optimum():
    problems = suite(instances=[3], dim=2)
    assert len({problem.name for problem in problems}) == 24
    for number, problem in enumerate(problems, 1):
        theirs = ioh.get_problem(number, 3, 2)
        objective = pickle.loads(pickle.dumps(problem.objective))
        values = objective(np.array([theirs.optimum.x, [1.0, -2.0]]))
        assert list(values) == pytest.approx([problem.optimum, theirs([1.0, -2.0])])


@pytest.mark.parametrize(
    "options",
    [{"functions": [25]}, {"functions": []}, {"instances": [0]}, {"dim": 1}, {"dim": 999}],
)
def test_what_bbob_lacks_is_refused(options):
    with pytest.raises(ConfigError, match=f"{next(iter(options))} must be"):
        suite(**options)
