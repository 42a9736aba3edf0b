"""TOML files as people save them, and the mistakes that they make in them."""

import pytest

from support.commands import refusal, run_json, write

MODEL = """
    from pathlib import Path

    def loss(x, file):
        return ((x - float(Path(file).read_text())) ** 2).sum()
"""
CLEAN = """\
budget = 200
seed = 1

[problem]
objective = "model.py:loss"
args = ["shift.txt"]
bounds = [[-5, 5], [-5, 5]]

[algorithm]
repair = "reflect"
constraint_handling = "penalty"
"""


def project(folder, text=CLEAN):
    write(folder / "model.py", MODEL)
    write(folder / "shift.txt", "1.5")
    (folder / "problem.toml").write_bytes(text.encode())
    return folder / "problem.toml"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    file = project(tmp_path_factory.mktemp("clean"))
    return run_json(file.name, cwd=file.parent)


def test_the_clean_file(clean):
    assert clean["fun"] == pytest.approx(sum((x - 1.5) ** 2 for x in clean["x"]))
    assert (clean["nfev"], clean["config"]["algorithm"]["repair"]) == (200, {"name": "reflect"})


def test_byte_order_mark_and_crlf(tmp_path, clean):
    assert run_json(project(tmp_path, "\ufeff" + CLEAN.replace("\n", "\r\n"))) == clean


def test_accents_and_spaces_in_the_path_from_another_folder(tmp_path, clean):
    project(tmp_path / "mes données [v2]")
    write(tmp_path / "elsewhere" / "model.py", "raise AssertionError('the wrong file')")
    assert run_json("../mes données [v2]/problem.toml", cwd=tmp_path / "elsewhere") == clean


def test_other_spellings(tmp_path, clean):
    text = CLEAN.replace("reflect", "Reflect").replace("_", "-").replace("200", "2e2")
    assert run_json(project(tmp_path, text.replace("[problem]", "[Problem]"))) == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"reflect"', "reflect", "line 10"),
        ("model.py", "modle.py", "modle.py"),
        (":loss", ":los", "has no 'los'. Did you mean 'loss'?"),
        ("model.py", "no_such_package.model", "no_such_package"),
        ('"reflect"', '"[bold]reflect[/]"', "'[bold]reflect[/]'"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, old, new, cause):
    file = project(tmp_path, CLEAN.replace(old, new))
    message = refusal("run", file)
    assert str(file) in message
    assert cause in message


def test_a_model_that_cannot_be_loaded(tmp_path):
    file = project(tmp_path)
    write(tmp_path / "model.py", "a = 1\nb = a / 0")
    assert "ZeroDivisionError: division by zero (line 2)" in refusal("run", file)


def test_a_missing_file():
    assert "cannot read absent.toml" in refusal("run", "absent.toml")
