"""Draws the pictures of concepts.md: python docs/images/draw.py [FOLDER [SUFFIX]]"""

import sys
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

INK, GREY, BLUE, RED, AMBER, GREEN = "#1f2933", "#7b8794", "#1f6fb2", "#c0392b", "#b7791f", "#2f855a"
SCALE, SHAPE = 1000, 2.5  # of the Weibull life in the text
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wearline",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
}


def pointing(axes, text, at, place, colour=INK, **options):
    arrow = {"arrowstyle": "-", "color": colour, "linewidth": 0.8}
    axes.annotate(text, at, place, color=colour, arrowprops=arrow, **options)


def life(figure):
    axes, random = figure.subplots(), np.random.default_rng(1)
    for start, end, worn in ((0, 1900, 1.0), (1900, 3400, 0.8), (3400, 4200, 0.4)):
        meter = np.arange(start, end, 20)
        wear = 5 * np.expm1(6 * worn * (meter - start) / (end - start)) / np.expm1(6)
        axes.plot(meter, 2.2 + wear + random.normal(0, 0.1, len(meter)), color=BLUE, linewidth=1)
        axes.annotate("", (start, 1.1), (end, 1.1), arrowprops={"arrowstyle": "<->", "color": GREY})
        text = f"age now: {end - start:,}" if end == 4200 else f"a life of {end - start:,} hours"
        axes.text((start + end) / 2, 0.3, text, ha="center")
    for meter, event, colour in ((0, "installed", GREY), (1900, "failed", RED), (3400, "replaced", GREEN)):
        axes.axvline(meter, color=colour, linestyle=":")
        axes.text(meter + 40, 7.2, event, color=colour)
    axes.set(xlabel="The machine's meter, in hours", ylabel="Vibration", ylim=(0, 8), xlim=(-60, 4300))


def censoring(figure):
    axes = figure.subplots()
    lives = (("failed", 620), ("failed", 980), ("replaced in good order", 760), ("still running", 1100))
    for row, (end, age) in enumerate(lives):
        axes.plot((0, age), (row, row), color=BLUE, linewidth=2.5)
        if end == "failed":
            axes.plot(age, row, "X", color=RED, markersize=9)
            axes.text(age + 35, row, end, color=RED, va="center")
        else:
            axes.plot((age, age + 250), (row, row), color=GREY, linestyle=":")
            axes.plot(age, row, "o", color=BLUE, markerfacecolor="white")
            axes.text(age + 270, row, f"censored: {end}", va="center")
    axes.set(xlabel="Age, in hours", xlim=(0, 1900), ylim=(3.6, -0.6))
    axes.set_yticks(range(4), [f"Part {name}" for name in "ABCD"])


def survival(figure):
    left, right = figure.subplots(1, 2)
    age = np.linspace(1, 1900, 80)
    left.plot(age, 100 * np.exp(-((age / SCALE) ** SHAPE)), color=BLUE)
    for name, share in (("B10", 0.9), ("median", 0.5)):
        at = SCALE * (-np.log(share)) ** (1 / SHAPE)
        left.plot(at, 100 * share, "o", color=BLUE)
        left.text(at + 80, 100 * share, f"{name}: {at:.0f} hours")
    left.set(title="Survival: % still working", xlabel="Age, in hours", xlim=(0, 1900), ylim=(0, 105))
    shapes = ((SHAPE, "wear", BLUE, (1050, 4.6)), (1, "random", GREY, (1400, 1.2)))
    for shape, name, colour, place in (*shapes, (0.5, "early failures", AMBER, (70, 3))):
        right.plot(age, 1000 * shape / SCALE * (age / SCALE) ** (shape - 1), color=colour)
        right.text(*place, name, color=colour)
    right.set(title="Hazard: failures per 1,000 hours", xlabel="Age, in hours", xlim=(0, 1900), ylim=(0, 6))


def cost(figure):
    axes, age = figure.subplots(), np.arange(1, 1900)
    surviving = np.exp(-((age / SCALE) ** SHAPE))
    lived = surviving.cumsum() + (1 - surviving) / 2  # by the trapezoid rule
    rate = 1000 * (surviving + 5 * (1 - surviving)) / lived
    best = rate.argmin()
    axes.plot(age[70::15], rate[70::15], color=BLUE)
    axes.plot(age[best], rate[best], "o", color=GREEN)
    pointing(axes, f"cheapest at {age[best]:.0f} hours", (age[best], rate[best]), (560, 1.3), GREEN)
    pointing(axes, "too early: life is thrown away", (age[130], rate[130]), (250, 8.5))
    pointing(axes, "too late: most parts fail first", (age[1400], rate[1400]), (1150, 7.5))
    axes.set(xlabel="Age at replacement, in hours", ylabel="Cost per 1,000 hours")
    axes.set(xlim=(0, 1900), ylim=(0, 10))


def alert(figure):
    axes = figure.subplots()
    axes.set(xlim=(0, 10), ylim=(0, 3.2))
    axes.axis("off")
    for name, x, colour in (("firing", 1, RED), ("acknowledged", 5, AMBER), ("resolved", 9, GREEN)):
        box = {"boxstyle": "round,pad=0.8", "facecolor": "white", "edgecolor": colour, "linewidth": 1.5}
        axes.text(x, 2.3, name, ha="center", va="center", color=colour, fontsize=11, bbox=box)
    arrow = {"arrowstyle": "->", "color": GREY, "linewidth": 1.2}
    for text, start, end in (("someone takes\nit in hand", 1.55, 3.95), ("its cause\nends", 6.05, 8.25)):
        axes.annotate("", (end, 2.3), (start, 2.3), arrowprops=arrow)
        axes.text((start + end) / 2, 2.45, text, ha="center")
    axes.annotate("", (9, 1.9), (1, 1.9), arrowprops=arrow | {"connectionstyle": "bar,fraction=0.07"})
    axes.text(5, 0.55, "its cause ends: the part is renewed, is inspected, or recovers", ha="center")


def main(folder=Path(__file__).parent, suffix="svg"):
    with matplotlib.rc_context(STYLE):
        for draw, height in ((life, 2.3), (censoring, 1.8), (survival, 2.3), (cost, 2.3), (alert, 1.6)):
            figure = Figure((6.8, height), layout="constrained")
            draw(figure)
            figure.savefig(Path(folder) / f"{draw.__name__}.{suffix}", metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
