import contextlib
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from diffolve import ConfigError
from diffolve.study import Study, load_results, store
from support.processes import wait_until
from support.studies import comparison, fill, noise, stored

FORMAT_1 = Path(__file__).parent / "migrations" / "format-1" / "study.sqlite"


def test_a_store_of_format_1_opens(tmp_path):
    """The file is never to be made again: it stands for those that users have."""
    shutil.copy(FORMAT_1, tmp_path)
    results = load_results(tmp_path)
    assert sorted(results.runs["fun"]) == sorted(fun for (fun,) in stored(tmp_path, "fun"))
    assert len(results.runs) == 18
    assert comparison(results, "reinitialize", "corner")["effect"] == 0
    assert results.variants["anytime"].between(0, 1, inclusive="neither").all()
    assert (tmp_path / "study.sqlite").read_bytes() == FORMAT_1.read_bytes()


def test_a_study_migrates_format_1_and_keeps_its_runs(tmp_path):
    shutil.copy(FORMAT_1, tmp_path)
    rows, runs = stored(tmp_path), load_results(tmp_path).runs
    for _ in range(2):
        with store.writing(tmp_path) as kept:
            assert kept.query("PRAGMA user_version") == [(3,)]
    assert stored(tmp_path) == rows
    results = load_results(tmp_path)
    assert results.runs.equals(runs) and results.traces.empty
    assert len(fill(Study(problems=["camel"], budget=200, seeds=2), tmp_path).traces) == 100
    assert set(rows) < set(stored(tmp_path))


def test_a_migrated_store_has_the_tables_of_a_new_one(tmp_path):
    def schema(folder):
        with store.writing(folder) as kept:
            rows = kept.query("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        return sorted("".join(sql.split()) for (sql,) in rows)

    shutil.copy(FORMAT_1, tmp_path)
    assert schema(tmp_path) == schema(tmp_path / "new")


KILLED_WRITER = """
import os, sqlite3
connection = sqlite3.connect("study.sqlite", isolation_level=None)
connection.executescript("PRAGMA journal_mode = WAL; UPDATE runs SET seconds = 77")
os._exit(0)
"""


@pytest.mark.parametrize("read_first", [True, False])
def test_runs_that_a_kill_left_in_a_write_ahead_log_are_kept(tmp_path, read_first):
    shutil.copy(FORMAT_1, tmp_path)
    subprocess.run([sys.executable, "-c", KILLED_WRITER], cwd=tmp_path, check=True)
    assert (tmp_path / "study.sqlite-wal").stat().st_size
    if read_first:
        assert load_results(tmp_path).runs["seconds"].tolist() == [77] * 18

    def outcome(run):
        assert (tmp_path / "study.sqlite").read_bytes()[18:20] == b"\1\1"  # 2 is the log
        return noise(run)

    fill(Study(problems=["camel"], seeds=2), tmp_path, outcome)
    assert sorted(stored(tmp_path, "seconds")) == [(0,)] * 2 + [(77,)] * 18


def test_a_study_waits_for_a_reader_and_says_so(tmp_path, caplog):
    shutil.copy(FORMAT_1, tmp_path)
    reader = sqlite3.connect(tmp_path / "study.sqlite", isolation_level=None)
    with ThreadPoolExecutor(1) as thread, contextlib.closing(reader):
        reader.executescript("BEGIN; SELECT * FROM runs")
        running = thread.submit(fill, Study(problems=["camel"], seeds=2), tmp_path, noise)
        wait_until(lambda: running.done() or "Waiting for a program" in caplog.text)
        assert not running.done()
    assert len(running.result().runs) == 2


def altered(path, statement):
    shutil.copy(FORMAT_1, path)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: altered(path, "PRAGMA user_version = 4"), "has format 4.*upgrade diffolve"),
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
