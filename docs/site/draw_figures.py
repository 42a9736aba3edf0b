"""Draws the figures of how-de-works.md, pareto.md and optima.md from real runs.

Run it with `python docs/site/draw_figures.py`. It writes to docs/images.
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import diffolve

IMAGES = Path(__file__).parents[1] / "images"
BOX = [(-5, 5), (-5, 5)]
MEMBERS = np.array([[-3.0, 2], [4, 1], [0, -4], [2, 3]])
DONORS = {0: [2, 3, 1], 2: [0, 1, 3]}
F, CR = 0.8, 0.5
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"


def bowl(x):
    return (x[..., 0] - 1) ** 2 + (x[..., 1] + 2) ** 2


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)


def worked_step(target):
    """The engine's mutant, trial and verdict, under the first seed with the example's draws."""
    seen = {}

    @diffolve.component
    class Watcher:
        @diffolve.hookimpl(wrapper=True)
        def crossover(self, mutants):
            seen["mutant"] = mutants[target].copy()
            return (yield)

        @diffolve.hookimpl
        def after_generation(self, outcome):
            seen["trial"] = outcome.trials.x[target].copy()
            seen["accepted"] = outcome.accepted[target]

    base, plus, minus = MEMBERS[DONORS[target]]
    mutant = base + F * (plus - minus)
    config = {"population": 4, "control": {"F": F, "CR": CR}, "extras": [Watcher]}
    for seed in range(1000):
        diffolve.minimize(bowl, BOX, x0=MEMBERS, config=config, budget=8, seed=seed)
        if np.allclose([seen["mutant"], seen["trial"]], [mutant, [mutant[0], MEMBERS[target, 1]]]):
            return seen["mutant"], seen["trial"], seen["accepted"]
    raise RuntimeError("the default components never made the example's trial")


def landscape(axes, objective, levels):
    grid = np.stack(np.meshgrid(*[np.linspace(*ends, 200) for ends in BOX]), axis=-1)
    axes.contour(grid[..., 0], grid[..., 1], objective(grid), levels, colors="0.85", linewidths=0.7)
    axes.set(xlim=BOX[0], ylim=BOX[1], aspect="equal", xticks=[-5, 0, 5], yticks=[-5, 0, 5])


def label(axes, text, point, colour="black", shift=(7, 6)):
    axes.annotate(text, point, shift, textcoords="offset points", color=colour)


def arrow(axes, start, end, colour):
    style = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.6, "shrinkA": 4, "shrinkB": 4}
    axes.annotate("", end, start, arrowprops=style)


def draw_step(axes, target):
    mutant, trial, accepted = worked_step(target)
    parent, (base, plus, minus) = MEMBERS[target], MEMBERS[DONORS[target]]
    colour, verdict = (GREEN, "accepted") if accepted else (RED, "rejected")
    landscape(axes, bowl, np.arange(1, 10) ** 2)
    axes.plot(1, -2, "+", color="0.4")
    label(axes, "minimum", (1, -2), "0.4")
    axes.plot(*np.transpose([parent, trial, mutant]), ":", color=colour)
    axes.plot(*MEMBERS.T, "o", color="black")
    roles = dict(zip([target, *DONORS[target]], ["target", "r1", "r2", "r3"], strict=True))
    for row, member in enumerate(MEMBERS):
        label(
            axes, f"{'ABCD'[row]} ({roles[row]})", member, shift=(-22, 9 if row % 3 == 0 else -17)
        )
    arrow(axes, minus, plus, BLUE)
    arrow(axes, base, mutant, BLUE)
    axes.plot(*mutant, "D", color=ORANGE)
    label(axes, "mutant", mutant, ORANGE)
    axes.plot(*trial, "s", color=colour)
    label(axes, "trial", trial, colour, (8, -3) if accepted else (-30, -3))
    axes.set_title(f"{bowl(trial):.4g} against {bowl(parent):.4g}: {verdict}")


def draw_generation():
    figure, panels = plt.subplots(1, 2, figsize=(8.4, 4.3), layout="constrained")
    for axes, target in zip(panels, DONORS, strict=True):
        draw_step(axes, target)
    figure.savefig(IMAGES / "generation.png", dpi=130)


def draw_contraction():
    results = []
    diffolve.minimize(rastrigin, BOX, budget=3000, seed=1, callback=results.append)
    figure, panels = plt.subplots(1, 4, figsize=(8.4, 2.4), layout="constrained", sharey=True)
    for axes, generation in zip(panels, (1, 15, 35, 70), strict=True):
        landscape(axes, rastrigin, 5)
        axes.plot(*results[generation - 1].population.T, ".", color=BLUE)
        axes.set_title(f"Generation {generation}")
    figure.savefig(IMAGES / "contraction.png", dpi=130)


def model_in(page):
    """The names that a page's first Python file defines."""
    text, model = (IMAGES.parent / page).read_text(encoding="utf-8"), {}
    exec(re.search(r'title="\w+\.py"\n(.*?)```', text, re.DOTALL)[1], model)
    return model


def draw_front():
    model = model_in("pareto.md")
    given = {"objectives": {"mass": "min", "stiffness": "max"}, "size": 60, "budget": 5000}
    front = diffolve.pareto(model["boom"], model["SPACE"], seed=1, **given)
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for material, colour, marker in zip(
        model["MATERIALS"], (BLUE, ORANGE, GREEN), "os^", strict=True
    ):
        rows = [each["material"] == material for each in front.params]
        axes.plot(*front.fun[rows].T, marker, color=colour, markersize=4, label=material)
    axes.set(xlabel="mass in kg", ylabel="stiffness in N/mm")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(IMAGES / "front.png", dpi=110)


def draw_optima():
    model = model_in("optima.md")
    given = {"constraints": model["clearance"], "within": 1e-6, "budget": 5000}
    found = diffolve.optima(model["reflected"], model["SPACE"], seed=1, **given)
    position, length = np.meshgrid(np.linspace(0, 100, 400), np.linspace(1, 34, 200))
    power = model["reflected"]({"position": position, "length": length})
    figure, axes = plt.subplots(figsize=(7.6, 3.6), layout="constrained")
    contours = axes.contourf(position, length, power, np.linspace(0, 1, 11), cmap="Blues")
    figure.colorbar(contours, label="share of the power reflected")
    axes.axvspan(42, 58, color="0.6", alpha=0.8, linewidth=0)
    axes.text(50, 17.5, "screw", ha="center", va="center")
    axes.plot(*found.x.T, "o", color=RED)
    axes.set(xlabel="position in mm", ylabel="length in mm")
    figure.savefig(IMAGES / "optima.png", dpi=110)


if __name__ == "__main__":
    draw_generation()
    draw_contraction()
    draw_front()
    draw_optima()
