import math
import pickle
import sys

import numpy as np
import pytest

from diffolve import ConfigError
from diffolve.problems import read_problem
from diffolve.problems.command import Command, CommandError
from support.commands import is_running, wait_until, write


def python(code, *arguments):
    return [sys.executable, "-I", "-S", "-c", f"import json, os, sys\n{code}", *arguments]


@pytest.fixture
def call(tmp_path):
    return lambda *script: Command(tuple(python(*script)), tmp_path)(np.array([0.1, 2.0]))


def test_the_point_arrives_exactly(call):
    assert call("print(json.load(sys.stdin)[0])") == 0.1


def test_named_variables_arrive_as_an_object(tmp_path):
    table = {
        "objective": python("p = json.load(sys.stdin); print(len(p['kind']) * p['n'])"),
        "bounds": {"n": {"type": "integer", "low": 3, "high": 3}, "kind": {"values": ["été"]}},
    }
    assert read_problem(table, tmp_path).solve(budget=1).fun == 9


def test_a_batch_and_a_constraint(tmp_path):
    table = {
        "objective": python("print([x for x, in json.load(sys.stdin)])"),
        "constraints": [python("print([[0.5 - x, x - 2] for x, in json.load(sys.stdin)])")],
        "bounds": [[0, 1]],
        "vectorized": True,
    }
    result = read_problem(table, tmp_path).solve(budget=200, seed=1)
    assert 0.5 <= result.fun == result.x[0] < 0.55


@pytest.mark.parametrize(
    ("output", "value"),
    [("step 1\nstep 2\n 1.5E+03 \r\n\n", 1500), ("\ufeff-2", -2), ("inf", math.inf)],
)
def test_the_last_line_is_the_value(call, output, value):
    assert call(f"os.write(1, {output.encode()})") == value


def test_a_long_log_in_any_encoding_is_passed_over(call):
    assert call("sys.stdout.buffer.write(b'\\xe9\\n' * 2_000_000 + b'4')") == 4


def test_nan_and_null_mark_failed_points(call):
    assert math.isnan(call("print('NaN')"))
    np.testing.assert_array_equal(call("print('[1, null]')"), [1, np.nan])


def test_no_shell_reads_the_arguments(call, tmp_path):
    text = "$HOME; echo * > made"
    assert call("print(len(sys.argv[1]))", text) == len(text)
    assert not list(tmp_path.iterdir())


def test_a_program_is_found_and_runs_in_the_folder_of_the_file(tmp_path):
    write(tmp_path / "value.txt", "6")
    write(tmp_path / "sim", "#!/bin/sh\ncat value.txt").chmod(0o755)
    problem = read_problem({"objective": ["./sim"], "bounds": [[0, 1]]}, tmp_path)
    assert pickle.loads(pickle.dumps(problem.objective))(np.zeros(100_000)) == 6


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print(1); sys.exit(3)", r"status 3, after printing '1'. Its input was \[0.1, 2.0\]"),
        ("os.kill(os.getpid(), 9)", "died of signal 9"),
        ("pass", "printed nothing"),
        ("print('1,5')", "printed '1,5' as its last line"),
        ("print('[true]')", "expected a number"),
        ("print('0' * 2_000_000)", "bytes at most"),
    ],
)
def test_failures(call, code, message):
    with pytest.raises(CommandError, match=message):
        call(code)


@pytest.mark.parametrize("group", [None, 0], ids=["in its group", "in another, as under timeout"])
def test_a_child_left_in_the_background_is_ended(call, group):
    start = f"subprocess.Popen(['sleep', '600'], process_group={group})"
    child = call(f"import subprocess; print({start}.pid)")
    wait_until(lambda: not is_running(int(child)))


def test_the_program_that_passed_the_check_is_the_one_that_runs(tmp_path, monkeypatch):
    write(tmp_path / "bin" / "sim", "#!/bin/sh\necho 6").chmod(0o755)
    (tmp_path / "case").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "bin")
    problem = read_problem({"objective": ["sim"], "bounds": [[0, 1]]}, tmp_path / "case")
    assert problem.solve(budget=1).fun == 6


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objective": []}, "a command is a list"),
        ({"objective": ["python sim.py"]}, "as an item of its own"),
        ({"objective": ["sim.py"]}, "write './sim.py', or name its interpreter first"),
        ({"objective": ["./sim.py"]}, "Make it executable, or"),
        ({"objective": [sys.executable, 3]}, r"objective\[1\] must be text"),
        ({"objective": [sys.executable], "args": [1]}, "takes no args"),
    ],
)
def test_refusals(tmp_path, keys, message):
    write(tmp_path / "sim.py", "")
    with pytest.raises(ConfigError, match=message):
        read_problem({"bounds": [[0, 1]], **keys}, tmp_path)
