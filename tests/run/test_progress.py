"""Progress where standard error is no terminal. tests/cli/test_run.py has the terminal's bar."""

import re

import diffolve
from diffolve.study import Study


def test_a_file_gets_a_line_while_the_run_goes_on(capsys):
    early = []

    def look(result):
        early.append(capsys.readouterr().err)

    diffolve.maximize(lambda x: 0.0, [(0, 1)], budget=300, progress=True, callback=look)
    lines = "".join(early).splitlines()
    assert lines and not lines[0].startswith("300/")
    assert all(re.fullmatch(r"\d+/300 evaluations, best \S+(, [\d:]+ left)?", e) for e in lines)
    assert capsys.readouterr().err.endswith("/300 evaluations, best 0\n")


def test_a_file_gets_plain_lines_from_a_study(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as in the programs that a notebook starts
    Study(problems=["sphere"], budget=10, seeds=3).run(workers=1, progress=True)
    first, *_, last = capsys.readouterr().err.splitlines()
    assert (first, last) == ("0/3 runs, 0 failed", "3/3 runs, 0 failed")
