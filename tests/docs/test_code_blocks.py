"""Each page's code blocks run in order, in a process of their own and an empty folder."""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib

import pytest

from support.pages import PAGES, for_each, tokens


def statement(info, code):
    """The Python code that does what a block stands for."""
    if titled := re.fullmatch(r'\w+ title="(.+)"', info):
        return f"__import__('pathlib').Path({titled[1]!r}).write_text({code!r}, encoding='utf-8')"
    if info == "python":
        return code
    if info == "bash":
        command = ["bash", "-e", "-o", "pipefail", "-c", code]
        return f"__import__('subprocess').run({command!r}, check=True)"
    if info == "toml":
        tomllib.loads(code)
    elif info not in ("console", "text"):
        raise ValueError(f"a block marked {info!r} would go untested")
    return ""


def script_of(page):
    """One script with the page's line numbers, so that a traceback points into the page."""
    script = ""
    for token in tokens(page):
        if token.type == "fence" and (code := statement(token.info, token.content)):
            script += "\n" * (token.map[0] + 1 - script.count("\n")) + code
    return script


def run(page, folder):
    (folder / "page.py").write_text(script_of(page), encoding="utf-8")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "page.py"],
        cwd=folder,
        env={**os.environ, "PATH": path, "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )


FIRST = ("README.md", "tutorial.md")


@for_each(
    [
        pytest.param(page, marks=() if page.name in FIRST else pytest.mark.slow)
        for page in PAGES
        if script_of(page)
    ]
)
def test_the_page_runs(page, tmp_path):
    done = run(page, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("fault", ["python\nassert word == 'other'", "bash\nfalse | cat\ntrue"])
def test_a_failing_block_is_reported_at_its_line(fault, tmp_path):
    blocks = [
        'text title="word.txt"\nword',
        "console\nexit 1",
        "bash\ncp word.txt copy.txt",
        "python\nword = open('copy.txt').read()",
        fault,
    ]
    page = tmp_path / "page.md"
    page.write_text("".join(f"```{block}\n```\n" for block in blocks))
    done = run(page, tmp_path)
    assert done.returncode == 1 and 'page.py", line 14' in done.stderr


def test_a_block_of_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="untested"):
        statement("py", "print(1)")
