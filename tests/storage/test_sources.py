"""What the digest of the user's source goes by."""

import linecache
import sys
import textwrap

import pytest

from diffolve.storage.sources import source_digest
from support.commands import write

CELL = """
    import functools
    import shapes_of_sources

    def helper(x):
        return shapes_of_sources.bowl(x) + 1

    def unused():
        return 2

    class Model:
        floor = 3

        @staticmethod
        def of(x):
            return helper(x)

    @functools.cache
    def cached(x):
        return 4  # a remark

    things = [functools.partial(cached), lambda x: Model().of(x) + 5]; budget = 6
"""


@pytest.fixture
def digest_of(tmp_path, monkeypatch):
    """Runs a cell as a notebook does, which keeps its text in `linecache` and in no file."""
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path / "shapes_of_sources.py", "def bowl(x):\n    import deeper_source\n")
    write(tmp_path / "deeper_source.py", "")

    def run(cell):
        text, name, namespace = textwrap.dedent(cell), "<cell>", {"__name__": "__main__"}
        monkeypatch.setitem(linecache.cache, name, (0, None, text.splitlines(True), name))
        exec(compile(text, name, "exec"), namespace)
        return source_digest(namespace["things"])

    yield run
    del sys.modules["shapes_of_sources"]


@pytest.mark.parametrize("old", ["+ 1", "= 3", "return 4", "+ 5"])
def test_an_edit_to_what_a_cell_uses_counts(digest_of, old):
    assert digest_of(CELL) != digest_of(CELL.replace(old, f"{old}0"))


@pytest.mark.parametrize("old", ["return 2", "a remark", "budget = 6"])
def test_any_other_edit_to_a_cell_does_not(digest_of, old):
    assert digest_of(CELL) == digest_of("\n" + CELL.replace(old, f"{old}0"))


def test_a_module_counts_by_its_bytes_and_those_of_its_imports(digest_of, tmp_path):
    before = digest_of(CELL)
    write(tmp_path / "deeper_source.py", "# a remark\n")
    assert digest_of(CELL) != before


def test_installed_code_and_data_that_holds_itself_count_for_nothing():
    loop = [textwrap.dedent, pytest.approx(1)]
    loop.append(loop)
    assert source_digest(loop) == source_digest([])
