"""Help texts, and output where the streams are narrow or closed."""

import os
import subprocess

import pytest

from support.commands import DIFFOLVE, diffolve


@pytest.mark.parametrize("command", ["run", "plugins", "study", "report", "tune", "check"])
def test_help_is_plain_text(command):
    shown = diffolve(command, "-h").stdout
    assert shown.startswith(f"Usage: diffolve {command} ") and shown.isascii()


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


def test_files_are_written_though_the_reader_has_gone(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    problem = ["builtins:list", "--set", "bounds=[[0, 1], [0, 1]]", "--set", "objectives=2"]
    with open(writer, "w") as pipe:
        command = [*DIFFOLVE, "run", *problem, "--budget", "20", "--csv", "front.csv"]
        assert subprocess.run(command, stdout=pipe, stderr=pipe).returncode
    assert (tmp_path / "front.csv").read_text().startswith("x0,x1,f0,f1")
