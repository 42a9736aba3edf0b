import sys

import pytest


@pytest.fixture(autouse=True)
def _own_search_path(monkeypatch):
    """Reading a problem adds its folder to the path."""
    monkeypatch.setattr(sys, "path", list(sys.path))
