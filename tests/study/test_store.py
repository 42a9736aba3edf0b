import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from diffolve import ConfigError
from diffolve.study import Study, load_results, store
from support.studies import comparison, stored

FORMAT_1 = Path(__file__).parent / "format-1" / "study.sqlite"


def test_a_store_of_format_1_opens(tmp_path):
    """The file is never to be made again: it stands for those that users have."""
    shutil.copy(FORMAT_1, tmp_path)
    results = load_results(tmp_path)
    assert sorted(results.runs["fun"]) == sorted(fun for (fun,) in stored(tmp_path, "fun"))
    assert len(results.runs) == 18
    assert comparison(results, "reinitialize", "corner")["effect"] == 0
    assert results.variants["anytime"].between(0, 1, inclusive="neither").all()
    assert (tmp_path / "study.sqlite").read_bytes() == FORMAT_1.read_bytes()


def altered(path, statement):
    shutil.copy(FORMAT_1, path)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: altered(path, "PRAGMA user_version = 2"), "has format 2.*upgrade diffolve"),
        (lambda path: altered(path, "PRAGMA application_id = 0"), "not the store of a study"),
        (lambda path: path.write_text("my notes\n" * 99), "not a database"),
        (lambda path: path.write_bytes(FORMAT_1.read_bytes()[:9000]), "malformed"),
    ],
)
def test_any_other_file_is_refused_and_left_as_it_is(tmp_path, spoil, message):
    path = tmp_path / "study.sqlite"
    spoil(path)
    before = path.read_bytes()
    for use in (load_results, Study(problems=["camel"], budget=10).run):
        with pytest.raises(ConfigError, match=message):
            use(tmp_path)
    assert path.read_bytes() == before


def test_a_folder_without_runs_is_named(tmp_path):
    with pytest.raises(ConfigError, match="holds no study"):
        load_results(tmp_path)
    with store.writing(tmp_path), pytest.raises(ConfigError, match="no runs to report yet"):
        load_results(tmp_path)
