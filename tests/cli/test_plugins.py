import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffolve import Config
from diffolve.cli.describe import inline
from diffolve.cli.preset import preset_toml
from diffolve.config import registry
from diffolve.hookspecs import SLOTS
from support.commands import diffolve, refusal, run_json, write
from support.distributions import install  # noqa: F401

STRANGER = '''
    import attrs, diffolve
    print("imported")

    @diffolve.component
    class Nudge:
        """Keeps [bold] and [/] as they are."""

        needed: float
        steps: list[int] = attrs.field(factory=lambda: [1, 2])

        @diffolve.hookimpl
        def repair(self, x):
            return x

    @diffolve.component
    class Idle:
        pass

    PRESET = {"repair": {"name": "nudge", "needed": 2}}
'''
POINTS = """
    [diffolve.repair]
    nudge = stranger:Nudge
    absent = nowhere:Thing
    idle = stranger:Idle
    reflect = stranger:Nudge
    [diffolve.presets]
    nudged = stranger:PRESET
"""


@pytest.fixture
def site(install):  # noqa: F811
    return str(install("stranger", POINTS, STRANGER).parent)


def test_everything_shipped_is_listed_and_whole():
    listing = diffolve("plugins").stdout
    for kind in (*SLOTS, "presets", "suites"):
        assert f"\n{kind}" in f"\n{listing}"
        for entry in registry.entries(kind):
            assert f"\n  {entry.name} " in listing
    assert "clip (default)  from diffolve" in listing
    assert "F = 0.7" in listing
    assert "rastrigin" in listing
    assert "BROKEN" not in listing


def test_an_option_with_few_values_lists_them():
    assert '; "trial" or "target"' in diffolve("plugins", "selection").stdout
    assert '; "trial" or "target"' in preset_toml("lshade")


def test_a_name_lists_its_entries_only():
    lines = diffolve("plugins", "SHADE").stdout.splitlines()
    headings = [line.split()[0] for line in lines if line[:3].strip()]
    assert headings == ["control", "shade", "presets", "shade"]
    assert "clip (default)" in diffolve("plugins", "clip").stdout
    assert "Did you mean 'repair'?" in refusal("plugins", "repiar")


def test_a_strangers_faults_are_named_and_stop_nothing(site):
    listing = " ".join(diffolve("plugins", "Repair", PYTHONPATH=site).stdout.split())
    assert "absent from stranger BROKEN:" in listing
    assert "No module named 'nowhere'" in listing
    assert "'idle' (package stranger) does not implement the hook repair" in listing
    assert "DUPLICATE: also provided by stranger" in listing
    assert "DUPLICATE: also provided by diffolve" in listing
    assert "Keeps [bold] and [/] as they are. needed (required) steps = [1, 2]" in listing
    assert "reinitialize from diffolve" in listing


@pytest.mark.parametrize("name", ["DE/best/2/exp", *(e.name for e in registry.entries("presets"))])
def test_a_written_preset_is_the_same_algorithm(tmp_path, name):
    assert Config(write(tmp_path / "a.toml", preset_toml(name))) == Config(name)


def test_a_written_preset_runs_as_it_is(tmp_path, site):
    text = diffolve("plugins", "--preset", "nudged", PYTHONPATH=site).stdout
    assert tomllib.loads(text)["algorithm"]["repair"]["needed"] == 2
    write(tmp_path / "a.toml", diffolve("plugins", "--preset", "lshade").stdout)
    flags = ("--budget", 500, "--seed", 1)
    assert run_json("a.toml", *flags) == run_json("rastrigin", "--preset", "lshade", *flags)


def test_an_unknown_preset():
    assert "Did you mean 'lshade'?" in refusal("plugins", "--preset", "lshad")


@given(
    st.recursive(
        st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_inline_values_read_back(value):
    assert tomllib.loads(f"it = {inline(value)}  # remark")["it"] == value
