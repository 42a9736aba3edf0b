import importlib
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from support.commands import write
from support.pools import dask_client


@pytest.fixture(scope="package")
def local():
    return 2


@pytest.fixture(scope="package")
def threads():
    with ThreadPoolExecutor(2) as executor:
        yield executor


@pytest.fixture(scope="package")
def processes():
    """Started before any project exists, so its workers cannot import one."""
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as executor:
        list(executor.map(abs, range(4)))
        yield executor


@pytest.fixture(scope="package")
def cluster():
    with dask_client() as client:
        yield client


@pytest.fixture(params=["local", "cluster", "threads", "processes"])
def workers(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes the user's modules, given as `package__module=source`, and imports the first."""

    def make(**sources):
        for name, source in sources.items():
            write(tmp_path / f"{name.replace('__', '/', 1)}.py", source)
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module(next(iter(sources)).replace("__", ".", 1))

    yield make
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(getattr(module, "__spec__", "")):
            del sys.modules[name]
