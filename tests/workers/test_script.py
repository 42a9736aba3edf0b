"""A worker sees the main script and the interpreter as the caller does."""

import subprocess
import sys

import pytest

from diffolve.workers.choose import open_pool
from support.commands import write
from support.pools import values_of
from support.processes import PATIENCE, output_of


def test_the_recursion_limit_holds_in_jobs(workers):
    def depth(n):
        return n and depth(n - 1) + 1

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    try:
        assert values_of(open_pool(depth, workers), [10_000]) == [10_000]
    finally:
        sys.setrecursionlimit(limit)


def test_a_worker_has_the_interpreters_flags_and_the_scripts_path(tmp_path):
    script = """
        import sys
        import diffolve

        def surroundings():
            flags = sys.flags.optimize, sys.flags.no_user_site, sys.flags.utf8_mode
            return *flags, sys.modules["__main__"].__file__

        expected = surroundings()
        loss = lambda x: float(surroundings() != expected)
        print(*expected[:3], diffolve.minimize(loss, [(0, 1)], budget=10, workers=2).fun)
    """
    command = [sys.executable, "-O", "-s", "-X", "utf8", write(tmp_path / "script.py", script)]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE) == "1 1 1 0.0\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_an_objective_maps_a_function_of_the_script_over_its_own_pool(tmp_path, method):
    script = """
        import collections, multiprocessing, sys

        Term = collections.namedtuple("Term", "value")

        def term(value):
            return Term(value * 0 + 2)

        def loss(x):
            with multiprocessing.Pool(1) as pool:
                return sum(each.value for each in pool.map(term, x.tolist()))

        if __name__ == "__main__":
            import diffolve

            multiprocessing.set_start_method(sys.argv[1])
            print(diffolve.minimize(loss, [(0, 1)] * 2, budget=2, workers=1, timeout=60).fun)
    """
    assert output_of(tmp_path, script, method) == "4.0\n"
