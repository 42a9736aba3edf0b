"""The user's code reaches a process as it is here, or is refused."""

import ctypes.util
import json
import os
import shutil
import sys
import threading

import numpy as np
import pytest

import diffolve
import diffolve_classic
from diffolve import ConfigError
from diffolve.config.references import load_reference
from diffolve.workers.choose import open_pool
from diffolve.workers.modules import is_users_file
from diffolve.workers.shipping import Unpacked, pack
from support.commands import write
from support.pools import values_of
from support.processes import output_of

LIBRARY = f"""
    import ctypes

    class Solver:
        def __init__(self):
            self.library, self.shift = ctypes.CDLL({ctypes.util.find_library("c")!r}), 0

    SOLVER, TARGET = Solver(), 0

    def loss(n):
        return SOLVER.library.abs(n) + SOLVER.shift + TARGET
"""


def test_only_the_users_files_are_the_users(tmp_path):
    libraries = [json, os, np, diffolve, diffolve_classic]
    assert not any(is_users_file(module.__file__) for module in libraries)
    assert not is_users_file("<frozen os>")
    assert is_users_file(__file__) and is_users_file(tmp_path / "diffolve_mine" / "parts.py")


def test_a_file_travels_with_the_modules_beside_it(processes, project, tmp_path):
    project(
        units="import functools\n@functools.cache\ndef scale(): return 10",
        physics__laws="def square(v): return v * v",  # a package without __init__.py
    )
    source = "import units, physics.laws\nloss = lambda v: units.scale() * physics.laws.square(v)"
    pool = open_pool(load_reference(f"{write(tmp_path / 'main.py', source)}:loss"), processes)
    shutil.rmtree(tmp_path)
    assert values_of(pool, [3]) == [90]


def test_a_copied_module_is_one_namespace_with_working_classes(processes, project):
    model = project(
        model="""
            import dataclasses, enum, functools, pickle, typing

            class Kind(enum.Enum):
                HARD = (1, 2)

                def __init__(self, low, high):
                    self.high = high

            T = typing.TypeVar("T")
            LEVEL, SPARE, LOG = 0, 0, open(__file__ + ".log", "w")

            @dataclasses.dataclass(frozen=True)
            class Part(typing.Generic[T]):
                kind: Kind

                @functools.cached_property
                def weight(self):
                    return LEVEL

            @functools.singledispatch
            def size(item):
                return 0

            @size.register
            def _(item: Part):
                return item.weight

            def raise_level():
                global LEVEL
                LEVEL += 1

            def loss(name):
                import model

                raise_level()
                part = pickle.loads(pickle.dumps(Part(Kind.HARD)))
                return part, Kind.HARD.high, size(part), model.LEVEL, globals()[name]
        """
    )
    model.LOG.close()
    model.LEVEL, model.SPARE = 4, 7
    assert values_of(open_pool(model.loss, processes), ["SPARE"]) == [
        (model.Part(model.Kind.HARD), 2, 5, 5, 7)
    ]


def test_a_module_that_only_the_worker_imports_sees_the_callers_modules(tmp_path):
    write(tmp_path / "settings.py", "TARGET = 0")
    write(tmp_path / "late.py", "from settings import TARGET")
    script = """
        import concurrent.futures, multiprocessing
        import settings
        from diffolve.workers.choose import open_pool

        def loss(x):
            import late
            return late.TARGET

        if __name__ == "__main__":
            context = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
                for settings.TARGET in (3, 4):
                    pool = open_pool(loss, executor)
                    pool.offer(0, 0)
                    print(pool.collect(90)[0].value)
    """
    assert output_of(tmp_path, script).split() == ["3", "4"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs the C library")
def test_a_loaded_library_is_borrowed_and_the_rest_is_copied(project, processes):
    model = project(model=LIBRARY)
    model.TARGET, model.SOLVER.shift = 100, 20
    assert values_of(open_pool(model.loss, 1), [-3]) == [123]
    with pytest.raises(ConfigError, match="SOLVER in .*model.py cannot be copied"):
        values_of(open_pool(model.loss, processes), [-3])  # its workers cannot import the file
    model.SOLVER.library = ctypes.CDLL(ctypes.util.find_library("m"))
    with pytest.raises(ConfigError, match="does not give the same object"):
        values_of(open_pool(model.loss, 1), [-3])


def test_a_compiled_callback_into_a_module_is_refused(project):
    model = project(
        model="""
            import ctypes

            TARGET = 0
            CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: TARGET)
            loss = lambda _: CALLBACK()
        """
    )
    with pytest.raises(ConfigError, match="cannot send.*inside the function"):
        pack(model.loss)


def test_unpacking_here_leaves_the_originals_alone(project):
    model = project(model="TARGET = 1\nclass Loss:\n    def __call__(self): return TARGET")
    copy = Unpacked(pack(model.Loss())).content
    model.TARGET = 2
    assert (copy(), model.Loss()()) == (1, 2)


def test_what_an_exception_cannot_carry_becomes_text(processes):
    def fail(_):
        raise ValueError("busy", threading.Lock())

    with pytest.raises(ValueError, match="busy.*lock"):
        values_of(open_pool(fail, processes), [0])


def test_a_large_function_goes_only_to_workers_that_lack_it(processes):
    class Measuring(type(processes).__base__):
        _max_workers = 2

        def submit(self, function, *arguments):
            sizes.append(sum(len(each) for each in arguments if each))
            return processes.submit(function, *arguments)

    sizes, data = [], np.arange(50_000)
    assert values_of(open_pool(lambda n: data[n], Measuring()), range(200)) == list(range(200))
    assert 0 < sum(size > data.nbytes for size in sizes) < 20


def test_globals_that_cannot_travel_are_left_out_with_all_that_holds_them(project, tmp_path):
    streams = "SHARED = [SPARE := [5], (x for x in ())]\n"
    streams += "".join(f"unused{i} = [SHARED]\n" for i in range(50)) + "LATER = [SPARE]\n"
    (tmp_path / "cluttered.py").write_text(
        "PASSES = []\n"
        "class Counted:\n"
        "    def __reduce__(self): PASSES.append(1); return int, (7,)\n"
        f"DATA = Counted()\n{streams}def loss(): return DATA"
    )
    loss = load_reference(f"{tmp_path}/cluttered.py:loss")
    copy = Unpacked(pack(loss)).content
    assert copy() == 7 and len(loss.__globals__["PASSES"]) == 1
    found = copy.__globals__
    assert found["LATER"] == [[5]] and found["LATER"][0] is found["SPARE"]
    assert not found.keys() & {"SHARED", "unused0", "unused49"}


def test_a_librarys_decorator_works_on_a_worker():
    @np.errstate(divide="ignore")
    def loss(n):
        return np.float64(1) / n, np.geterr()["divide"]

    assert values_of(open_pool(loss, 1), [0]) == [(np.inf, "ignore")]


def test_a_librarys_precision_holds_in_jobs_and_nowhere_else(processes):
    mpmath = pytest.importorskip("mpmath")
    with mpmath.workdps(40):
        pool = open_pool(lambda n: str(mpmath.mpf(1) / n), processes)
    assert values_of(pool, [3] * 4) == ["0." + "3" * 40] * 4
    assert {*processes.map(eval, ["__import__('mpmath').mp.dps"] * 4, [{}] * 4)} == {15}
