"""What the pages point at exists, and the API page leaves nothing out."""

import functools
import importlib
import re
from urllib.parse import unquote, urlsplit

from support.pages import PAGES, ROOT, for_each, inline_tokens, tokens


@functools.cache
def anchors(page):
    """The anchors that a git host gives to the headings. Zensical checks its own."""
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    return target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))


@for_each(PAGES)
def test_relative_links_lead_somewhere(page):
    links = [token.attrs.get("href") or token.attrs.get("src") for token in inline_tokens(page)]
    assert [link for link in links if link and not leads_somewhere(page, link)] == []


def test_the_site_navigation_lists_exactly_the_pages():
    """Zensical checks neither direction."""
    config = (ROOT / ".zensical.toml").read_text(encoding="utf-8")
    listed = re.findall(r'"([^"]+\.md)"', config[config.index("nav = [") :])
    assert {ROOT / "docs" / name for name in listed} == set(PAGES) - {ROOT / "README.md"}


def test_the_architecture_page_names_real_files_and_methods():
    page = ROOT / "docs" / "architecture.md"
    names = [token.content for token in inline_tokens(page) if token.type == "code_inline"]
    paths = [name for name in names if re.fullmatch(r"[\w*./-]+(/|\.py|\*)", name)]
    found = {path for path in paths for base in ("", "src/diffolve/") if [*ROOT.glob(base + path)]}
    assert paths and set(paths) == found

    steps = re.findall(r"`([\w/]+)\.py`, `(\w+)\.(\w+)`", page.read_text(encoding="utf-8"))
    assert steps
    for file, owner, method in steps:
        module = importlib.import_module("diffolve." + file.replace("/", "."))
        assert hasattr(getattr(module, owner), method)


def test_the_api_page_lists_exactly_the_public_names():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    packages = ("compat", "optuna", "problems", "study", "testing", "tune")
    modules = ["diffolve", *(f"diffolve.{m}" for m in packages)]
    modules += ["diffolve_adaptive", "diffolve_classic"]
    public = {f"{m}.{name}" for m in modules for name in importlib.import_module(m).__all__}
    public.remove("diffolve.problems.Problem")  # the same as diffolve.Problem
    assert set(re.findall(r"^::: (\S+)", text, re.MULTILINE)) == public
