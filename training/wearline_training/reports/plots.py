"""The reports' plots: one style, embedded as images."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from wearline_training.reports.page import Picture

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and three more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#8c6d31", "#444444")
_WIDE, _NARROW = 9.2, 3.9  # inches
INK, GREY = "#1c2430", "#6b7686"
_STYLE: Any = {
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "svg.fonttype": "none",  # the browser has fonts for scripts that matplotlib lacks
    "svg.hashsalt": "wearline",
    "font.size": 9.5,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8c0cc",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.wspace": 0.05,
    "grid.color": "#eceff3",
    "legend.frameon": False,
    "lines.linewidth": 1.7,
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": GREY,
    "ytick.color": GREY,
}


@contextmanager
def canvas(
    rows: int = 1, columns: int = 1, height: float = 3.4, **options: Any
) -> Iterator[tuple[Figure, Any]]:
    """A page-wide figure and its axes as a flat list. Draw, and call `picture`, inside the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((_WIDE, height), layout="constrained")
        yield figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def label(text: object, most: int = 32) -> str:
    """A user's text, fit for a legend or an axis."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    if len(shown) > most:  # long names often differ only at the end
        shown = f"{shown[: most - most // 3 - 1]}…{shown[-(most // 3) :]}"
    return " " + shown if shown.startswith("_") else shown  # a legend hides labels that start so


def log_axis(axes: Any, which: str) -> None:
    """A logarithmic "x" or "y" axis with plain numbers; matplotlib's own labels there are formulas."""
    getattr(axes, f"set_{which}scale")("log")
    axis, (low, high) = getattr(axes, f"{which}axis"), getattr(axes, f"get_{which}lim")()
    if high < 10 * low:
        axis.set_major_locator(matplotlib.ticker.MaxNLocator(5, min_n_ticks=3))
    elif high < 3000 * low:
        subs = (1, 2, 5) if high < 100 * low else (1, 3)
        axis.set_major_locator(matplotlib.ticker.LogLocator(subs=subs, numticks=20))
    else:  # few enough for a phone
        axis.set_major_locator(matplotlib.ticker.LogLocator(numticks=5))
    axis.set_major_formatter(lambda value, _: f"{value:g}")
    axis.set_minor_formatter(lambda value, _: "")


def picture(figure: Figure, caption: str) -> Picture:
    """As images, in which a browser runs nothing and fetches nothing. It uses up the figure."""
    wide = _image(figure)
    _fit_to_phone(figure)
    return Picture(source=wide, narrow=_image(figure), caption=caption)


def _image(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _fit_to_phone(figure: Figure) -> None:
    """Shrunk, its text could not be read. So the panels go one above another, and the legend below them."""
    panels: list[Any] = [axes for axes in figure.axes if axes.get_visible()]
    rows, columns = panels[0].get_gridspec().get_geometry()
    height = figure.get_figheight()
    if columns > 1:
        for hidden in set(figure.axes) - set(panels):
            hidden.remove()
        stack = figure.add_gridspec(len(panels), 1)
        for place, axes in enumerate(panels):
            axes.set_subplotspec(stack[place])
            axes.tick_params(labelbottom=True, labelleft=True)
        height = min(height / rows, 2.8) * len(panels)
    for legend in figure.legends:
        legend.set_loc("outside lower center")
        height += legend.get_window_extent().height / figure.dpi
    figure.set_size_inches(_NARROW, height)
