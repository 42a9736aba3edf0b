"""The home page, the catalogue and the hook reference, as the site's macros write them."""

import functools
import re
import runpy
import tomllib

from diffolve.hookspecs import HOOK_NAMES
from support.pages import ROOT


@functools.cache
def generated(page):
    write = runpy.run_path(str(ROOT / "docs" / "site" / "reference.py"))["generated"]
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return "".join(write("", name) for name in re.findall(r'filter generated\("(\w+)"\)', text))


def test_the_home_page_is_the_readme_and_links_to_every_page():
    links = set(re.findall(r"\]\(([^)#]+)", generated("index.md")))
    pages = {page.name for page in (ROOT / "docs").glob("*.md")} - {"index.md"}
    assert pages <= links
    assert [link for link in links if not (ROOT / "docs" / link).exists()] == []


def test_the_catalogue_has_each_shipped_component_and_preset():
    text = generated("components.md")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    groups = project["entry-points"]
    del groups["diffolve.suites"], groups["diffolve.goals"]
    for group, names in groups.items():
        kind = group.removeprefix("diffolve.")
        assert [name for name in names if f"{{#{kind}-{name}}}" not in text] == []


def test_the_catalogue_gives_defaults_ranges_and_what_a_preset_changes():
    text = generated("components.md")
    assert r"| `F` | `0.7` | Scale of the differences; in \[0, 2) |" in text
    assert '; "trial" or "target"' in text
    assert "(#mutation-current-to-pbest) | `archive = 1.4` |" in text


def test_the_hook_reference_has_each_signature():
    text = generated("hooks.md")
    assert [name for name in HOOK_NAMES if f"def {name}(" not in text] == []
