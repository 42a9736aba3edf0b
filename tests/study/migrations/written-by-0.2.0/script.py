"""A study whose problem and part are functions of a script. Run it in its own folder."""

import functools

import diffolve
from diffolve.study import Study


def shifted(x, centre):
    return float(((x - centre) ** 2).sum())


def control_with(scale):
    def control():
        return {"F": scale, "CR": 0.9}

    return control


def study(centre=1.0, scale=0.5):
    objective = functools.partial(shifted, centre=centre)
    return Study(
        problems=[diffolve.Problem(name="bowl", objective=objective, bounds=[(-5, 5)] * 2)],
        variants={"plain": "DE/rand/1/bin", "mine": {"control": control_with(scale)}},
        budget=200,
        seeds=2,
    )


if __name__ == "__main__":
    study().run("script", report=False)
