"""SciPy's own tests, imported from where SciPy is installed, with our function in place of its.

Those that never name the public function test SciPy's private solver class, and are left out.
"""

import warnings

import numpy as np
import pytest
import scipy.optimize

from diffolve import compat

with warnings.catch_warnings():
    warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
    from scipy._lib.tests import test__util
    from scipy.optimize.tests import test__differential_evolution as suite
    from scipy.optimize.tests import test_optimize

# SciPy's tests were written for its own warning filters.
pytestmark = pytest.mark.filterwarnings("ignore")

NAME = "differential_evolution"
Solver = suite.TestDifferentialEvolutionSolver
PUBLIC = [
    name
    for name, test in vars(Solver).items()
    if name.startswith("test") and NAME in test.__code__.co_names
]
LONG = ("test_L1", "test_L7", "test_L8", "test_integrality")


@pytest.fixture
def ours_in_place(monkeypatch):
    calls = []

    def ours(*args, **options):
        calls.append(args)
        return compat.differential_evolution(*args, **options)

    monkeypatch.setattr(suite, NAME, ours)
    monkeypatch.setattr(scipy.optimize, NAME, ours)
    # Several tests give no seed, and so draw from the global state.
    before = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937(1))
    yield
    np.random.set_bit_generator(before)
    assert calls


def run(name):
    case = Solver()
    case.setup_method()
    try:
        getattr(case, name)()
    finally:
        case.teardown_method()


def test_the_suite_was_found():
    assert len(PUBLIC) >= 25


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in LONG)) for name in PUBLIC]
)
def test_as_written(name, ours_in_place):
    run(name)


@pytest.mark.slow
@pytest.mark.skipif("test_L4" not in PUBLIC, reason="SciPy 1.18 has dropped that test")
@pytest.mark.parametrize("seed", range(2))
def test_the_polish_finishes_a_badly_scaled_problem_from_other_seeds_too(seed, monkeypatch):
    def reseeded(*args, **options):
        return compat.differential_evolution(*args, **{**options, "rng": seed})

    monkeypatch.setattr(suite, NAME, reseeded)
    run("test_L4")


def test_result_attributes(ours_in_place):
    test_optimize.TestGlobalOptimization().test_optimize_result_attributes()


def test_rng_and_seed(ours_in_place):
    case = test__util.TestTransitionToRNG
    case().test_rng_deterministic(case.differential_evolution, "seed")
