import math
import pickle
import sys

import numpy as np
import pytest

from diffolve import ConfigError
from diffolve.problems import read_problem
from diffolve.problems.command import Command, CommandError
from support.commands import write
from support.processes import is_alive, wait_until


def python(code, *arguments):
    return [sys.executable, "-I", "-S", "-c", f"import json, os, sys\n{code}", *arguments]


def prints(line):
    return f"print({line!r})"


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


def test_all_of_standard_error_is_passed_on(call, capfd):
    assert call("sys.stderr.write('step\\n' * 100_000); print(4)") == 4
    assert capfd.readouterr().err == "step\n" * 100_000


def test_nan_and_null_mark_failed_points(call):
    assert math.isnan(call("print('NaN')"))
    assert math.isnan(call("print('[null]')").item())


ONE_CALL = """
def at(x):
    return dict(value=x, inequalities={"low": 0.5 - x}, equalities=[0], outputs={"y": 2 * x})
given = json.load(sys.stdin)
if isinstance(given[0], float):
    (x,) = given
    print(json.dumps(at(x) if x > 0.2 else {"value": None if x else float("nan")}))
else:
    x = [each if each > 0.2 else None for each, in given]
    print(json.dumps({
        "value": x,
        "inequalities": {"low": [each and 0.5 - each for each in x]},
        "equalities": [each and [0] for each in x],
        "outputs": {"y": [each and 2 * each for each in x]},
    }))
"""


@pytest.mark.parametrize("vectorized", [False, True])
def test_an_object_gives_constraints_and_outputs(tmp_path, vectorized):
    table = {"objective": python(ONE_CALL), "bounds": [[0, 1]], "vectorized": vectorized}
    problem = read_problem({**table, "x0": [[0], [0.1], [0.25], [0.75], [1]]}, tmp_path)
    result = problem.solve(budget=5)
    assert (result.fun, result.nfailed, result.outputs) == (0.75, 2, {"y": 1.5})
    assert result.constraints == {"low": -0.25, "h0": 0}


def test_a_constraint_cannot_print_an_object(tmp_path):
    table = {"objective": "bowl", "constraints": [python(prints('{"value": 1}'))]}
    with pytest.raises(CommandError, match="only the objective may print an object"):
        read_problem(table, tmp_path).solve(budget=1)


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
        ("sys.exit('meshing\\nno licence')", r"status 1 \('no licence'\)\. Its input"),
        ("os.write(2, b'no mesh')", r"printed nothing \(and on standard error 'no mesh'\)"),
        ("os.kill(os.getpid(), 9)", "died of signal 9"),
        ("pass", "printed nothing"),
        ("print('1,5')", "printed '1,5' as its last line"),
        ("print('[true]')", "expected a number"),
        ("print([1, 0.5, 2])", 'To give constraints with it, print {"value"'),
        ("print({'value': 1})", "not JSON: Expecting property name"),
        ("print(json.dumps({'value': 1}, indent=1))", "a JSON object on one line"),
        (prints('{"value": 1, "inequalites": []}'), "Did you mean 'inequalities'"),
        (prints('{"inequalities": [1]}'), 'no "value"'),
        (prints('{"value": "1"}'), "value has '1'; expected a number"),
        (prints('{"value": 1, "equalities": [0, false]}'), "equalities has false"),
        (prints('{"value": 1, "inequalities": {"a": true}}'), "constraint 'a' has true"),
        (prints('{"value": 1, "inequalities": {"a": 1, "a": -1}}'), "the key 'a' twice"),
        (prints('{"value": 1, "outputs": [2]}'), "outputs must be an object"),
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
    wait_until(lambda: not is_alive(int(child)))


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
