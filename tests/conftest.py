"""Every hypothesis test is seeded and quick, and none has a time limit."""

import gc
import os
import sys

from hypothesis import HealthCheck, settings

settings.register_profile(
    "diffolve",
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("diffolve")

# The tests start hundreds of processes. Without cached bytecode, each compiles diffolve anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


def pytest_pyfunc_call():
    """This variable changes with each test, and so each would start the workers' server anew."""
    os.environ.pop("PYTEST_CURRENT_TEST", None)


def pytest_collection_finish():
    """Unlink our modules from their packages, or each worker would get and import them all."""
    for name in [name for name in sys.modules if name.startswith(("tests.", "support."))]:
        package, _, child = name.rpartition(".")
        vars(sys.modules[package]).pop(child, None)
    gc.freeze()  # or each full collection walks through every library that the tests import
