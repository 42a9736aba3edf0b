from math import inf

import numpy as np

from diffolve_classic.constraint_handling import Penalty
from support.scenes import points


def test_penalty_adds_the_weighted_violation():
    judged = points(np.eye(5), f=[1, -2, 3, 4, inf], violation=[0, 0.5, 1e308, inf, 0])
    assert Penalty(weight=10).sort_key(judged).tolist() == [1, 3, inf, inf, inf]
    assert Penalty(weight=0).sort_key(judged).tolist() == [1, -2, 3, inf, inf]
