"""What a whole process costs."""

import os
import subprocess
import sys
import time

import psutil


def cost(*arguments):
    """CPU seconds of Python with these arguments, its workers included, and its peak megabytes."""
    started, memory = sum(os.times()[2:4]), 0
    env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with psutil.Popen([sys.executable, *arguments], env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:  # a child's `ru_maxrss` may be its parent's
            memory = max(memory, process.memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    return sum(os.times()[2:4]) - started, memory / 1e6
