"""The user's code reaches a process as it is here, or is refused."""

import ctypes.util
import importlib
import json
import os
import shutil
import sys
import threading

import numpy as np
import pytest

import diffolve
import diffolve_classic
from diffolve import ConfigError, WorkerError
from diffolve.config.references import load_reference
from diffolve.workers.borrowing import Uncopyable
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


@pytest.mark.slow
def test_a_module_that_only_the_worker_imports_sees_the_modules_that_were_sent(project):
    model = project(
        model="import settings\ndef loss(_):\n    import late\n    return late.TARGET",
        settings="TARGET = 0",
        late="from settings import TARGET",
    )
    model.settings.TARGET = 3
    assert values_of(open_pool(model.loss, 1), [0]) == [3]


@pytest.mark.parametrize("statement", ["import late", "late = __import__('late')"])
@pytest.mark.slow
def test_an_assignment_holds_in_a_module_that_only_a_late_import_uses(project, statement):
    settings = project(
        settings="TARGET = 0",
        model=f"def loss(_):\n    {statement}\n    return late.TARGET",
        late="from settings import TARGET",
    )
    settings.TARGET = 3
    assert values_of(open_pool(importlib.import_module("model").loss, 1), [0]) == [3]


@pytest.mark.parametrize("error", ["ValueError", "SystemExit", "BaseException"])
def test_a_module_that_only_the_caller_can_import_is_still_copied(project, error):
    guard = f"import os\nif os.getpid() != {os.getpid()}:\n    raise {error}\n"
    model = project(model=f"{guard}def loss(x):\n    return x + 1")
    assert values_of(open_pool(model.loss, 1), [2]) == [3]


def test_a_files_function_finds_the_submodule_that_the_file_imported(tmp_path):
    source = "import wsgiref.util\nloss = lambda name: wsgiref.util.is_hop_by_hop(name)"
    loss = load_reference(f"{write(tmp_path / 'main.py', source)}:loss")
    assert values_of(open_pool(loss, 1), ["Connection"]) == [True]


@pytest.mark.skipif(sys.platform == "win32", reason="needs the C library")
def test_a_loaded_library_is_borrowed_and_the_rest_is_copied(project, processes):
    model = project(model=LIBRARY)
    model.TARGET, model.SOLVER.shift = 100, 20
    assert values_of(open_pool(model.loss, 1), [-3]) == [123]
    with pytest.raises(ConfigError, match="SOLVER in .*model.py cannot be copied"):
        values_of(open_pool(model.loss, processes), [-3])  # its workers cannot import the file
    model.SOLVER.library = ctypes.CDLL(ctypes.util.find_library("m"))
    with pytest.raises(WorkerError, match="cannot be trusted"):
        diffolve.minimize(
            lambda _: float("libm" in repr(model.SOLVER.library)), [(0, 1)], budget=20, workers=2
        )


def test_a_compiled_callback_is_borrowed_from_a_module_and_refused_elsewhere(project):
    model = project(model="import ctypes\nCALLBACK = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 7)")
    borrowed, local = model.CALLBACK, ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 7)
    assert values_of(open_pool(lambda _: borrowed(), 1), [0]) == [7]
    with pytest.raises(ConfigError, match="cannot send.*at the top of a module"):
        pack(lambda _: local())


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
    assert copy() == 7 and len(loss.__globals__["PASSES"]) == 2  # a trial, and for real
    found = copy.__globals__
    assert found["LATER"] == [[5]] and found["LATER"][0] is found["SPARE"]
    assert {type(found[name]) for name in ("SHARED", "unused0", "unused49")} == {Uncopyable}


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


def test_an_installed_library_goes_by_name_wherever_it_lies(project, tmp_path):
    write(tmp_path / "solver-1.dist-info" / "RECORD", "solver/__init__.py,,\nsingle.py,,\n")
    write(tmp_path / "model-1.dist-info" / "RECORD", "__editable__.model-1.pth,,\n")
    model = project(
        model="import solver\nLEVEL = 0\nloss = lambda _: (LEVEL, solver.LEVEL)",
        solver____init__="LEVEL = 0",
    )
    model.LEVEL = model.solver.LEVEL = 1
    assert values_of(open_pool(model.loss, 1), [0]) == [(1, 0)]
    assert not is_users_file(tmp_path / "single.py")


def test_classes_of_every_kind_work_as_copies(project):
    model = project(
        model="""
            import abc, collections, enum, typing, attrs

            class Access(enum.Flag):
                READ, WRITE = 1, 2
                BOTH = 3

            class Colour(enum.StrEnum):
                RED = CRIMSON = "red"

                @classmethod
                def _missing_(cls, value):
                    return cls.RED

            class Shape(abc.ABC):
                @abc.abstractmethod
                def area(self): ...

            Shape.register(range)

            class Square(Shape):
                __slots__ = ("side",)

                def __init__(self, side):
                    super().__init__()
                    self.side = side

                area = property(lambda self: self.side**2)

            class Pair(typing.NamedTuple):
                low: int
                high: "Pair | int" = 2

            class Options(typing.TypedDict):
                size: int

            @attrs.frozen
            class Beam:
                length: float = attrs.field(converter=float)

            Metres, P = typing.NewType("Metres", float), typing.ParamSpec("P")
            Row = collections.namedtuple("Row", "a b")
            HELD = Access.BOTH, Colour.RED, Square(3), Pair(1), Beam(2), Row(1, 2)

            def describe(_):
                access, colour, square, pair, beam, row = HELD
                return (
                    access is Access.READ | Access.WRITE,
                    colour is Colour.CRIMSON is Colour("pink"),
                    isinstance(square, Shape) and square.area,
                    Shape.__abstractmethods__,
                    issubclass(range, Shape),
                    pair == Pair(1) and pair.high,
                    Options(size=1),
                    beam == Beam("2") and Metres(beam.length),
                    row._replace(a=5),
                )
        """
    )
    assert values_of(open_pool(model.describe, 1), [0]) == [model.describe(0)]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_type_aliases_travel(project, processes):
    model = project(
        model="""
            import typing

            type Mode = typing.Literal["fast", "exact"]
            type Tree[T] = T | list[Tree[T]]
            type Unknown = OnlyForTypeCheckers

            class Box[T]:
                item: T

            def loss[T](tree: Tree[T], box: Box[int] = Box[int](), _: Unknown = None):
                return typing.get_args(Mode.__value__), str(Tree[int])
        """
    )
    assert values_of(open_pool(model.loss, processes), [0]) == [model.loss(0)]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs deferred annotations")
@pytest.mark.parametrize("home", ["script", "module"])
def test_annotations_may_name_what_only_type_checkers_import(tmp_path, home):
    model = """
        import dataclasses, typing

        if typing.TYPE_CHECKING:
            from numpy import ndarray

        @dataclasses.dataclass
        class Target:
            x: ndarray

        def loss(x: ndarray) -> float:
            return abs(Target(x).x[0] - 3)
    """
    write(tmp_path / "model.py", model)
    call = """
        import diffolve
        print(round(diffolve.minimize(loss, [(0, 5)], budget=300, seed=1, workers=2).x[0]))
    """
    script = (model if home == "script" else "\n        from model import loss") + call
    assert output_of(tmp_path, script) == "3\n"


@pytest.mark.slow
def test_numba_runs_from_a_script_and_its_classes_and_callbacks_from_a_module(tmp_path):
    pytest.importorskip("numba")
    compiled = """
        import numba

        @numba.experimental.jitclass([("centre", numba.float64)])
        class Bowl:
            def __init__(self, centre):
                self.centre = centre

        @numba.cfunc("float64(float64)")
        def square(value):
            return value * value

        @numba.njit
        def centre():
            return Bowl(1.0).centre

        BOWL = Bowl(1.0)
    """
    write(tmp_path / "compiled.py", compiled)
    call = """
        import diffolve, numba

        @numba.njit
        def inner(x):
            return x[0]

        def loss(x):
            return square.ctypes(inner(x) - BOWL.centre - Bowl(1.0).centre - centre())

        try:
            print(round(diffolve.minimize(loss, [(0, 5)], budget=300, seed=1, workers=2).x[0]))
        except diffolve.ConfigError as error:
            print(error)
    """
    assert "at the top of a module" in output_of(tmp_path, compiled + call)
    assert output_of(tmp_path, "\n        from compiled import *" + call) == "3\n"


def test_code_that_runs_while_it_is_unpacked_finds_its_globals(project):
    model = project(
        model="""
            KINDS, SCALE = {}, 2

            class Part:
                def __init_subclass__(cls):
                    KINDS[cls.__name__] = cls

                def __setstate__(self, state):
                    self.size = SCALE * state["size"]

            class Beam(Part):
                def __init__(self):
                    self.size = 3

                def __call__(self, _):
                    return self.size, KINDS["Beam"] is type(self)
        """
    )
    assert values_of(open_pool(model.Beam(), 1), [0]) == [(6, True)]


def test_a_global_may_have_the_name_of_an_attribute_of_its_class(project):
    model = project(
        model="""
            import dataclasses

            @dataclasses.dataclass(frozen=True, slots=True)
            class Part:
                size: int

            def loss(_):
                return Part(2).size + size.size

            size = Part(3)
        """
    )
    assert values_of(open_pool(model.loss, 1), [0]) == [5]
