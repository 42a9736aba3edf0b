"""The user's files reach a process that cannot import them."""

import dataclasses
import pickle
import threading

import cloudpickle
import pytest

from diffolve.evaluation.shipping import Parcel, pack_error
from support.processes import output_of

PACK = """
    import pickle, sys
    from pathlib import Path
    from diffolve.config.references import load_reference
    from diffolve.evaluation.shipping import Parcel

    Path(sys.argv[2]).write_bytes(pickle.dumps(Parcel(load_reference(sys.argv[1]))))
"""
OPEN = """
    import pickle
    print(pickle.load(open("parcel", "rb")).open()(3))
"""


def test_a_file_travels_with_the_modules_and_packages_beside_it(tmp_path):
    home = tmp_path / "home"
    (home / "physics").mkdir(parents=True)
    (home / "physics" / "__init__.py").write_text("")
    (home / "physics" / "laws.py").write_text("def square(v): return v * v")
    (home / "units.py").write_text("import functools\n@functools.cache\ndef scale(): return 10")
    (home / "model.py").write_text(
        "import units\nfrom physics import laws\ndef loss(v): return units.scale() * laws.square(v)"
    )
    output_of(tmp_path, PACK, "home/model.py:loss", "parcel")
    home.rename(tmp_path / "gone")
    assert output_of(tmp_path, OPEN) == "90\n"


def test_modules_beside_the_main_script_travel_to_remote_workers(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "model.py").write_text("def loss(v): return 2 * v")
    script = """
        import pickle, model
        from diffolve.evaluation.shipping import Parcel

        with open("../parcel", "wb") as file:
            pickle.dump(Parcel(lambda v: model.loss(v) + 1, remote=True), file)
    """
    output_of(home, script)
    assert output_of(tmp_path, OPEN) == "7\n"


def test_a_file_that_holds_a_lock_is_loaded_by_the_worker(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "model.py").write_text(
        "import threading\nlock = threading.Lock()\ndef loss(v):\n    with lock: return v + 1"
    )
    output_of(tmp_path, PACK, "home/model.py:loss", "parcel")
    assert output_of(tmp_path, OPEN) == "4\n"


def test_a_label_opens_only_after_its_parcel():
    registered = cloudpickle.list_registry_pickle_by_value()
    parcel = Parcel([1, 2], remote=True)
    assert parcel.label().open() is None
    assert parcel.open() == [1, 2] and parcel.label().open() is parcel.open()
    assert cloudpickle.list_registry_pickle_by_value() == registered


class Reworded(Exception):
    def __init__(self, step):
        super().__init__(f"failed at {step}")


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    step: int


@pytest.mark.parametrize(
    "error", [Reworded(3), Frozen(3), FileNotFoundError(2, "missing", "a.dat"), KeyError("k")]
)
def test_an_exception_keeps_its_type_and_text(error):
    copy = pickle.loads(pack_error(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_what_an_exception_cannot_carry_becomes_text():
    copy = pickle.loads(pack_error(ValueError("busy", threading.Lock())))
    assert type(copy) is ValueError and copy.args[0] == "busy" and "lock" in copy.args[1]
