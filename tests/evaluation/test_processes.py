"""No child outlives its parent."""

import os
import signal

import psutil
import pytest

from support.processes import PATIENCE, is_alive, lines_of, started, wait_until

BUSY = """
    import ctypes, os, subprocess, sys
    import diffolve
    from diffolve.evaluation.processes import open_pool

    def objective(x):
        child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
        with open("pids", "a") as file:
            file.write(f"{os.getpid()}\\n{child.pid}\\n")
        ctypes.PyDLL(None).sleep(600)  # holds the GIL, as compiled simulations do

    try:
        if sys.argv[1] == "minimize":
            diffolve.minimize(objective, [(0, 1)], workers=2)
        with open_pool(2) as pool:
            list(pool.map(objective, range(4)))
    except KeyboardInterrupt as error:
        print("interrupted", hasattr(error, "diffolve_result"))
"""


@pytest.mark.parametrize("user", ["minimize", "open_pool"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_child_is_left(tmp_path, user, ending):
    with started(tmp_path, BUSY, user) as parent:
        wait_until(lambda: len(lines_of(tmp_path / "pids")) == 4)
        family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        assert set(map(int, lines_of(tmp_path / "pids"))) <= set(family)
        if ending == signal.SIGINT:
            os.killpg(parent.pid, ending)
        else:
            parent.kill()
        output, errors = parent.communicate(timeout=PATIENCE)
    wait_until(lambda: not any(map(is_alive, family)))
    if ending == signal.SIGINT:
        assert (output, errors) == (f"interrupted {user == 'minimize'}\n", "")
