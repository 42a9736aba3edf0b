"""The parts that the manual defines do what their names say."""

import re

import numpy as np

import diffolve
from support.pages import ROOT


def test_keep_parent_replaces_only_the_coordinates_that_are_outside():
    page, names = (ROOT / "docs" / "studies.md").read_text(encoding="utf-8"), {"np": np}
    exec(re.search(r"def keep_parent.*\n(    .*\n)+", page)[0], names)
    ours, shipped = (
        diffolve.minimize(sum, [(0, 1)] * 3, config={"repair": repair}, budget=500, seed=1)
        for repair in (names["keep_parent"], "parent")
    )
    assert ours.population.tolist() == shipped.population.tolist()
