"""Real processes that are forked from a server, which spares each of them the imports."""

import multiprocessing
from multiprocessing import forkserver

# Set on import, since a test of SciPy may be the one that starts the server.
_PRELOADED = [
    "pytest",
    "distributed",
    "diffolve.cli",
    "diffolve.problems",
    "diffolve.results.front",
]
forkserver.set_forkserver_preload(_PRELOADED)


def forking():
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")
