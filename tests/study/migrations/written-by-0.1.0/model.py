"""The code of the studies here. Their stores stand for those that users have: never remake them."""

from pathlib import Path


def loss(x):
    return float(((x - float(Path("data.csv").read_text())) ** 2).sum())


def limit(x):
    return x[0] - 4


def stay(parents):
    return parents.x
