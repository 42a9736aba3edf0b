"""Help texts, and output where the streams are narrow or closed."""

import os
import subprocess

import pytest

from support.commands import DIFFOLVE, diffolve, write

NAMED = """
    budget = 20
    [problem]
    objective = "builtins:len"
    bounds = { "σ" = [0, 1] }
"""


@pytest.mark.parametrize("command", [[], ["run"], ["study"]], ids=str)
def test_help_shows_no_value_beside_a_flag(command):
    shown = diffolve(*command, "--help", PYTHONIOENCODING="ascii").stdout
    assert "--help" in shown
    assert "bool" not in shown.lower()


def test_a_name_outside_the_encoding_is_escaped(tmp_path):
    file = write(tmp_path / "a.toml", NAMED)
    assert r"\u03c3" in diffolve("run", file, PYTHONIOENCODING="cp1252").stdout


@pytest.mark.parametrize(
    ("arguments", "closed"),
    [
        (["run", "sphere", "--budget", "20", "--json", "--progress"], [1]),
        (["run", "sphere", "--budget", "20"], [0, 1, 2]),
        (["plugins", "--preset", "jade"], [1, 2]),
    ],
    ids=str,
)
def test_closed_streams_are_no_error(arguments, closed):
    done = subprocess.run(
        [*DIFFOLVE, *arguments],
        capture_output=True,
        preexec_fn=lambda: [os.close(descriptor) for descriptor in closed],
    )
    assert done.returncode == 0, done.stderr
