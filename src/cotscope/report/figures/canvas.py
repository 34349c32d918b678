"""What all figures share: one look, told apart by shape as well as colour, and the same bytes every time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill, shorten
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np
import seaborn as sns
from matplotlib import style as matplotlib_style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from cotscope.files import atomically
from cotscope.report.words.conditions import with_conditions_in_words
from cotscope.statistics import Gap, Share

CHANCE: dict[str, Any] = {"color": "0.45", "linestyle": (0, (1, 2)), "linewidth": 1, "marker": "_"}
_COLOURS = [sns.color_palette("colorblind")[index] for index in (0, 3, 2, 4, 1, 9, 5, 7)]
_MARKERS = "os^DvPX*<>h"
_LINES = ("-", "--", "-.", ":")
_PANEL = 2.6, 2.2
_LEAST_WIDTH = 5.4
_LEGEND_ROW = 0.17
_DOTS_PER_INCH = 170
_PALETTE_SIZE = 128


@dataclass
class Drawing:
    """A figure that is yet to be saved."""

    name: str
    title: str
    caption: str
    figure: Figure

    def save(self, folder: Path) -> None:
        self.figure.set_dpi(_DOTS_PER_INCH)
        canvas = FigureCanvasAgg(self.figure)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        # With a palette, a figure takes a third of the bytes, in the page and in the study's history.
        with atomically(folder / f"{self.name}.png") as path:
            image.quantize(_PALETTE_SIZE, Image.Quantize.FASTOCTREE).save(path, "png", dpi=(_DOTS_PER_INCH,) * 2)
        # The layout is settled; working it out again would take as long as drawing.
        self.figure.set_layout_engine(None)
        with atomically(folder / f"{self.name}.pdf") as path:
            self.figure.savefig(path, format="pdf", metadata={"CreationDate": None, "Creator": None, "Producer": None})
        self.figure.clear()


@contextmanager
def house_style() -> Iterator[None]:
    """Ignores the user's matplotlibrc, and uses the font that comes with matplotlib."""
    ours = {"font.family": "DejaVu Sans", "text.parse_math": False, "pdf.fonttype": 42, "grid.color": "0.92"}
    ours |= {"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "axes.titlesize": 9}
    styles: list[Any] = ["default", dict(sns.axes_style("ticks")), dict(sns.plotting_context("paper", 0.9)), ours]
    with matplotlib_style.context(styles), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")
        yield


def look(index: int, **changes: Any) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _LINES[index % len(_LINES)],
        **changes,
    }


def panels(
    count: int, across: int = 3, height: float = _PANEL[1], width: float = _PANEL[0]
) -> tuple[Figure, list[Axes]]:
    across = max(1, min(count, across))
    down = -(-max(1, count) // across)
    figure = Figure((max(_LEAST_WIDTH, width * across), height * down + 0.9), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(max(1, count))]


def name_panel(axes: Axes, *names: str, width: int = 32) -> None:
    axes.set_title(fill(shorten(" · ".join(names), 90, placeholder="…"), width, break_on_hyphens=False))


def accuracy_axis(axes: Axes, label: str = "accuracy") -> None:
    axes.set(ylim=(-0.04, 1.04), ylabel=label, yticks=[0, 0.25, 0.5, 0.75, 1])


def plot_shares(axes: Axes, xs: Sequence[float], shares: Sequence[Share], index: int, **changes: Any) -> None:
    errors = [[max(0, one.value - one.low) for one in shares], [max(0, one.high - one.value) for one in shares]]
    style = look(index, **({"markersize": 4.5, "elinewidth": 0.7, "capsize": 1.5} | changes))
    axes.errorbar(xs, [one.value for one in shares], errors, **style)


def plot_across(axes: Axes, row: float, value: Share | Gap, index: int, scale: float = 1, **changes: Any) -> None:
    """One value with its interval, lying on its side."""
    errors = [[scale * max(0, value.value - value.low)], [scale * max(0, value.high - value.value)]]
    axes.errorbar([scale * value.value], [row], xerr=errors, **look(index, **changes))


def dodge(index: int, count: int, width: float) -> float:
    """Keeps the intervals of several series from covering each other."""
    return (index - (count - 1) / 2) * width / max(count, 1)


def finished(
    figure: Figure,
    name: str,
    title: str,
    note: str,
    labels: Sequence[str] = (),
    lines: bool = True,
    chance: bool = False,
) -> Drawing:
    """Add the legend, and a note that keeps the figure honest when it travels without its caption."""
    handles = [Line2D([], [], **look(index, **({} if lines else {"linestyle": ""}))) for index in range(len(labels))]
    names = [with_conditions_in_words(label, [label.removesuffix(" †")])[:50] for label in labels]
    if chance:
        handles.append(Line2D([], [], **CHANCE))
        names.append("chance")
    width = figure.get_figwidth()
    if names:
        across = max(1, int(width / (0.65 + 0.068 * max(map(len, names)))))
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW * max(0, -(-len(names) // across) - 2))
        figure.legend(handles, names, loc="outside upper center", ncols=min(across, len(names)), frameon=False)
    figure.supxlabel(fill(note, int(width * 17)), fontsize=7, color="0.3")
    return Drawing(name, title, note, figure)


def explain_absence(axes: Axes, text: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, fill(text, 50), ha="center", va="center")


def sizes(ns: Sequence[int]) -> str:
    return f"n = {min(ns):,}" + (f" to {max(ns):,}" if max(ns) > min(ns) else "")
