"""Other people's packages, found through their dist-info folders."""

import sys

import pytest

import diffolve
from diffolve import Config, ConfigError
from support.runs import B2, Recorded, assert_same_run, sph

CENTRE = """
    import diffolve

    @diffolve.component
    class Centre:
        shift: float = 0.0

        @diffolve.hookimpl
        def repair(self, x):
            return x * 0 + self.shift

    PRESET = {"repair": {"name": "centre", "shift": 1.0}, "control": {"CR": 1.0}}
    LOOP = {"preset": "loop"}
    TYPO = {"repair": "centr"}
"""


def solve(config=None, objective=sph):
    return diffolve.minimize(objective, B2, config=config, budget=200, seed=1)


def test_a_component_works_by_name_and_is_loaded_only_when_named(install):
    install("acme-de", "[diffolve.repair]\nto_centre = acme_de:Centre", CENTRE)
    solve()
    assert "acme_de" not in sys.modules
    f = Recorded()
    result = solve({"repair": {"name": "To-Centre", "shift": 2}, "control": {"CR": 1}}, f)
    assert f.points[-1].tolist() == [2, 2]
    assert result.config.algorithm["repair"] == {"name": "to_centre", "shift": 2.0}


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("import not_installed_anywhere", "ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "AttributeError"),
    ],
)
def test_a_broken_entry_point_names_its_package_and_stops_no_other_run(install, code, fault):
    before = solve({"repair": "reflect"})
    install("acme-de", "[diffolve.repair]\ncentre = acme_de:Centre", code)
    assert_same_run(solve({"repair": "reflect"}), before)
    with pytest.raises(ConfigError, match=f"'centre'.*acme-de.*{fault}"):
        Config({"repair": "centre"})


@pytest.mark.filterwarnings("ignore:.*acme.de")
@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("entry_points.txt", b"[diffolve.repair]\nno equals sign"),
        ("entry_points.txt", b"[diffolve.repair]\ncentre = not a reference!"),
        ("entry_points.txt", b"[diffolve.repair]\ncaf\xe9 = acme_de:Centre"),
        ("METADATA", b""),
        ("METADATA", b"Name: acme-de\nAuthor: Ren\xe9\n"),
    ],
)
def test_damaged_metadata_stops_no_other_run(install, file, content):
    before = solve()
    info = install("acme-de", "[diffolve.repair]\ncentre = acme_de:Centre", CENTRE)
    (info / file).write_bytes(content)
    assert_same_run(solve(), before)


def test_a_duplicate_name_is_refused_with_both_packages_and_a_way_out(install):
    install("acme-de", "[diffolve.repair]\ncentre = acme_de:Centre", CENTRE)
    install("rival-de", "[diffolve.repair]\nCentre = rival_de:Centre", CENTRE)
    with pytest.raises(ConfigError) as caught:
        Config({"repair": "centre"})
    assert all(word in str(caught.value) for word in ("acme-de", "rival-de", "rival_de:Centre"))
    config = Config({"repair": "rival_de:Centre"})
    assert Config(config.to_dict()) == config


def test_a_package_cannot_take_over_a_default_by_using_its_name(install):
    before = solve()
    install("acme-de", "[diffolve.repair]\nclip = acme_de:Centre", CENTRE)
    after = solve()
    assert_same_run(after, before)
    assert_same_run(solve(after.config.to_dict()), before)
    with pytest.raises(ConfigError, match="acme-de"):
        Config({"repair": "clip"})


def test_one_package_twice_on_the_path_is_no_duplicate(install):
    for _ in range(2):
        install("acme-de", "[diffolve.repair]\ncentre = acme_de:Centre", CENTRE)
    assert Config({"repair": "centre"}).algorithm["repair"]["name"] == "centre"


@pytest.fixture
def presets(install):
    points = """
        [diffolve.repair]
        centre = acme_de:Centre
        [diffolve.presets]
        acme = acme_de:PRESET
        loop = acme_de:LOOP
        typo = acme_de:TYPO
        odd = acme_de:Centre
    """
    install("acme-de", points, CENTRE)


def test_a_preset_is_a_base_that_other_keys_change(presets):
    algorithm = Config({"control": {"F": 0.3}, "preset": "ACME"}).algorithm
    assert algorithm["repair"] == {"name": "centre", "shift": 1.0}
    assert algorithm["control"] == {"name": "fixed", "F": 0.3, "CR": 1.0}


def test_a_preset_means_its_own_package_s_components(presets, install):
    install("rival-de", "[diffolve.repair]\ncentre = rival_de:Centre", CENTRE)
    assert Config("acme").algorithm["repair"]["name"] == "acme_de:Centre"


@pytest.mark.parametrize("name", ["loop", "typo", "odd"])
def test_a_faulty_preset_names_its_package(presets, name):
    with pytest.raises(ConfigError, match=f"'{name}'.*acme-de"):
        Config(name)
