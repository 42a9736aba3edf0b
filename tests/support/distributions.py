"""Third-party packages, laid out as an installer leaves them."""

import importlib
import sys
import textwrap

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """`install(package, entry_points, code)` adds a module and its dist-info folder to the path."""
    modules = []

    def install(package, entry_points, code=""):
        module = package.replace("-", "_")
        site = tmp_path / f"site{len(modules)}"
        info = site / f"{module}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(textwrap.dedent(entry_points))
        (site / f"{module}.py").write_text(textwrap.dedent(code))
        modules.append(module)
        monkeypatch.syspath_prepend(site)
        importlib.invalidate_caches()
        return info

    yield install
    for module in modules:
        sys.modules.pop(module, None)
