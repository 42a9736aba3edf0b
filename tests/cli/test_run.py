import os
import pty
import subprocess
import sysconfig
from pathlib import Path

import attrs
import pytest

import diffolve as library
from diffolve.problems import read_problem
from support.commands import DIFFOLVE, diffolve, refusal, run_json, strict_json, write

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "beam" / "beam.toml"
BOX = ("--set", "bounds=[[-5, 5], [-5, 5]]")


def test_the_installed_command_tells_its_version():
    script = Path(sysconfig.get_path("scripts")) / "diffolve"
    assert subprocess.check_output([script, "--version"]).split() == [
        b"diffolve",
        library.__version__.encode(),
    ]


def test_help_names_every_command():
    commands = {"run", "plugins", "study", "report", "check", "new-plugin"}
    assert commands <= set(diffolve("--help").stdout.split())


def test_json_is_the_result_of_the_same_call_in_python():
    printed = run_json(
        *("rastrigin", "--dim", 3, "--seed", 4, "--budget", "1e3", "--preset", "DE/best/1/exp"),
        *("--set", "repair=reflect", "--set", "control.F=0.5"),
    )
    config = {"preset": "DE/best/1/exp", "repair": "reflect", "control": {"F": 0.5}}
    problem = read_problem({"objective": "rastrigin", "dim": 3})
    assert printed == problem.solve(config=config, seed=4, budget=1000).to_dict()
    assert [*printed, "outline"] == list(attrs.fields_dict(library.Result))


def test_the_example_finds_the_lightest_beam():
    # With a 6 mm web at its slenderness limit, the stress limit fixes the width.
    height, needed = 6 * 60 + 2 * 8, 50_000 * 6000 / 4 * 376 / 2 / 160
    width = (12 * needed - 6 * 360**3) / (height**3 - 360**3)
    expected = {"height": height, "width": width, "web": 6, "flange": 8}
    assert run_json(EXAMPLE)["params"] == pytest.approx(expected)


def test_flags_win_over_the_file():
    result = run_json(EXAMPLE, "--budget", 50, "--seed", 0)
    assert (result["nfev"], result["seed"]) == (50, 0)


def test_text_holds_all_of_a_long_answer_and_no_progress_bar():
    arguments = ("sphere", "--dim", 50, "--budget", 10, "--seed", 1)
    done = diffolve("run", *arguments)
    assert str(run_json(*arguments)["x"]) in done.stdout
    assert done.stderr == ""


def test_the_users_text_is_printed_as_it_is_in_any_locale():
    variable = "bounds={'[red]é[/red] :smile:' = [0, 1]}"
    done = diffolve(
        "run", "builtins:len", "--set", variable, "--budget", 1, PYTHONIOENCODING="ascii"
    )
    assert r"[red]\xe9[/red] :smile:" in done.stdout


def test_nothing_that_the_model_prints_reaches_the_json(tmp_path):
    code = """
        import atexit, ctypes, os, sys
        print("loading")
        atexit.register(print, "leaving")

        def loss(x):
            print("python")
            sys.__stdout__.write("original")
            ctypes.CDLL(None).puts(b"compiled")
            os.system("echo child")
            return float("nan")
    """
    write(tmp_path / "model.py", code)
    done = diffolve("run", "model.py:loss", *BOX, "--budget", 2, "--json", status=1, COLUMNS="80")
    result = strict_json(done.stdout)
    assert (result["fun"], result["nfailed"]) == (None, 2)
    for word in ("loading", "leaving", "python", "original", "compiled", "child"):
        assert word in done.stderr


@pytest.mark.parametrize("failure", ["ValueError('mesh')", "SystemExit(0)", "ConfigError('mesh')"])
def test_an_exception_shows_its_traceback_and_the_best_so_far(tmp_path, failure):
    code = f"""
        from diffolve import ConfigError
        calls = []

        def loss(x):
            calls.append(x)
            if len(calls) == 51:
                raise {failure}
            return -len(calls)
    """
    write(tmp_path / "model.py", code)
    done = diffolve("run", "model.py:loss", *BOX, "--json", status=1)
    assert 'model.py", line 8, in loss' in done.stderr
    assert "solve.py" not in done.stderr
    result = strict_json(done.stdout)
    assert (result["fun"], result["nfev"], result["stop_reason"]) == (-50, 50, "error")


def test_a_failure_at_the_first_point_prints_no_result():
    done = diffolve("run", "builtins:str", *BOX, status=1)
    assert "the objective returned str" in done.stderr
    assert done.stdout == ""


def test_a_setting_that_only_the_run_can_refuse():
    assert "population" in refusal(
        "run", "sphere", "--set", "population=5", "--preset", "DE/rand/2/bin"
    )


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*DIFFOLVE, "run", "sphere", "--budget", "500", "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "100"},
    ) as process:
        shown = b""
        os.close(terminal)
        while b"500/500" not in shown:
            chunk = os.read(screen, 4096)
            assert chunk
            shown += chunk
        assert strict_json(process.stdout.read())["nfev"] == 500
    os.close(screen)


def test_constraints_and_outputs_are_shown_in_full(tmp_path):
    model = """
        from diffolve import Evaluation

        def loss(x):
            return Evaluation(x[0], {"fits": -1, "holds": 2}, outputs={"curve": [*range(50)]})
    """
    write(tmp_path / "model.py", model)
    arguments = ("model.py:loss", *BOX, "--asynchronous", "--budget", 9)
    text = diffolve("run", *arguments).stdout
    assert "violated: holds = 2\n" in text and "\nfits        -1     met\n" in text
    assert str([*range(50)]) in text and "all of x" not in text
    result = run_json(*arguments)
    assert (result["constraints"], result["violated"]) == ({"fits": -1, "holds": 2}, ["holds"])
    assert result["outputs"] == {"curve": [*range(50)]}
