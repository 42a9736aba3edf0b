import pytest

from diffolve import Config, ConfigError
from diffolve.cli.request import load_request, parse_change
from support.commands import write

SPHERE = '[problem]\nobjective = "sphere"\n'


def request(*changes, target="sphere"):
    return load_request(str(target), [parse_change(text) for text in changes])


@pytest.mark.parametrize(
    ("changes", "algorithm"),
    [
        (["repair=reflect"], {"repair": "reflect"}),
        (['Algorithm.Repair = "Reflect"'], {"repair": "reflect"}),
        (["control.F=0.5", "control.cr=0.1"], {"control": {"F": 0.5, "CR": 0.1}}),
        (["control=dither", "control.low=0.6"], {"control": {"name": "dither", "low": 0.6}}),
        (['mutation={name="best", pairs=2}'], {"mutation": {"name": "best", "pairs": 2}}),
        (["control.memory=9", "preset=lshade"], {"preset": "lshade", "control": {"memory": 9}}),
        (["population=30"], {"population": 30}),
        (["preset=DE/best/2/exp"], "DE/best/2/exp"),
        (['stopping=["budget", "stall"]'], {"stopping": ["budget", "stall"]}),
        (["stopping.target.value=1"], {"stopping": ["budget", {"name": "target", "value": 1}]}),
    ],
)
def test_set_changes_the_algorithm(changes, algorithm):
    assert request(*changes).config == Config(algorithm)


def test_set_reaches_every_table():
    loaded = request("budget=2e4", "seed=3", "problem.dim=4", "maximize=true", "on-error=skip")
    assert (loaded.config.budget, loaded.config.seed) == (20_000, 3)
    assert (loaded.problem.dim, loaded.problem.maximize) == (4, True)
    assert loaded.settings == {"on_error": "skip", "workers": 1}


def test_set_changes_one_variable(tmp_path):
    file = write(tmp_path / "a.toml", '[problem]\nobjective = "builtins:len"\nbounds.a = [0, 1]')
    assert request("bounds.a=[2, 3]", target=file).problem.bounds == {"a": [2, 3]}


def test_paths_belong_to_where_they_were_written(tmp_path, monkeypatch):
    file = write(tmp_path / "inner" / "a.toml", SPHERE + '[run]\ncheckpoint = "saved"')
    write(tmp_path / "mine.py", "def repair(run, x): return x.clip(run.lower, run.upper)")
    assert request(target=file).settings["checkpoint"] == str(tmp_path / "inner" / "saved")
    monkeypatch.chdir(tmp_path)
    loaded = request("checkpoint=saved", "repair=mine.py:repair", target="inner/a.toml")
    assert loaded.settings["checkpoint"] == str(tmp_path / "saved")
    assert loaded.config.algorithm["repair"]["name"] == f"{tmp_path / 'mine.py'}:repair"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("repair", "takes KEY=VALUE"),
        ("repair=", "takes KEY=VALUE"),
        ("repiar=clip", "Did you mean 'repair'"),
        ("repair=reflcet", "Did you mean 'reflect'"),
        ("control.F=2", r"\[0, 2\)"),
        ("control.F=0,5", "must be a number"),
        ("mutation.pairs=2.9", "whole number"),
        ("stopping=[budget, stall]", "needs quotes"),
        ("F=0.5", "write control.F"),
        ("budget.x=1", "no such key"),
        ("run.worker=2", "Did you mean 'workers'"),
        ("objective.x=1", "not a table"),
    ],
)
def test_bad_changes(change, message):
    with pytest.raises(ConfigError, match=message):
        request(change)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs an objective"),
        ("workers = 2\n" + SPHERE, r"workers belongs under \[run\]"),
        (SPHERE + "budget = 5", "budget belongs at the top"),
        (SPHERE + 'repair = "clip"', r"repair belongs under \[algorithm\]"),
        (SPHERE + "[algorithms]", "Did you mean 'algorithm'"),
        (SPHERE + "[run]\ncheckpoint = true", "checkpoint must be text"),
        ('seeds = 3\nproblems = ["sphere"]\n[factors]', "diffolve study"),
        ("[[problem]]", "must be a table"),
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(ConfigError, match=f"a.toml: .*{message}"):
        request(target=write(tmp_path / "a.toml", text))


def test_a_file_for_the_command_line_is_also_a_config(tmp_path):
    file = write(tmp_path / "a.toml", f"seed = 1\n{SPHERE}[run]\nworkers = 2")
    assert request(target=file).config == Config(file)


def test_a_model_that_exits_on_import_is_refused(tmp_path):
    write(tmp_path / "script.py", "raise SystemExit(0)")
    with pytest.raises(ConfigError, match="SystemExit"):
        request(target="script.py:loss")


@pytest.mark.parametrize("key", ["record", "known"])
def test_a_path_is_relative_to_where_it_was_given(tmp_path, key):
    file = write(tmp_path / "inner" / "a.toml", f'{SPHERE}[run]\n{key} = "a.csv"')
    assert request(f"{key}=b.csv", target=file).settings[key] == str(tmp_path / "b.csv")
    assert request(target=file).settings[key] == str(tmp_path / "inner" / "a.csv")
