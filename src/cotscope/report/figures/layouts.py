"""Single chains on a flat and on a numbered list: how far they stay faultless, and how often they end right."""

from collections.abc import Sequence
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cotscope.analysis.layouts import Numbering
from cotscope.analysis.scores import middle
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing
from cotscope.report.words.figures import listed

_LAYOUTS = ("flat list", "numbered list")


def drawing(numberings: Sequence[Numbering]) -> Drawing | None:
    if not numberings:
        return None
    figure, panels = canvas.panels(2 * len(numberings), across=2, width=3)
    for numbering, steps, answers in zip(numberings, panels[::2], panels[1::2], strict=True):
        is_among_several = sum(other.model == numbering.model for other in numberings) > 1
        names = [numbering.model, numbering.condition] if is_among_several else [numbering.model]
        _plot_steps(steps, numbering.at(numbering.lengths[-1]), names)
        _plot_answers(answers, numbering, names)
    tasks = listed(list(dict.fromkeys(pair.flat.task for one in numberings for pair in one.pairs)))
    sizes = canvas.sizes([one.at(length).answers().gain.n for one in numberings for length in one.lengths])
    note = (
        f"Measured: one chain of thought on the same items in both layouts, as the mean over {tasks}, with {sizes} a "
        "point. Bands and bars are 95% Wilson intervals. The left panels do not depend on the token limit."
    )
    return canvas.finished(figure, "layouts", "A flat list against a numbered one", note, _LAYOUTS, chance=True)


def _plot_steps(axes: Axes, numbering: Numbering, names: list[str]) -> None:
    steps = range(numbering.shortest_input + 1)
    contrasts = [contrast for step in steps if (contrast := numbering.faultless_for(step))]
    if not contrasts:
        canvas.explain_absence(axes, "The steps of these chains could not be read.")
        return
    for index, shares in enumerate(([one.flat for one in contrasts], [one.numbered for one in contrasts])):
        style = canvas.look(index, marker="")
        axes.plot(steps, [one.value for one in shares], **style)
        lows, highs = [one.low for one in shares], [one.high for one in shares]
        axes.fill_between(steps, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
    axes.set_xlabel(f"step, in a list of {numbering.lengths[0]}")
    _share_axis(axes, "chains with no wrong step yet", names)


def _plot_answers(axes: Axes, numbering: Numbering, names: list[str]) -> None:
    by_length = [numbering.at(length) for length in numbering.lengths]
    xs, contrasts = list(map(middle, numbering.lengths)), [one.answers() for one in by_length]
    canvas.plot_shares(axes, xs, [one.flat for one in contrasts], 0)
    canvas.plot_shares(axes, xs, [one.numbered for one in contrasts], 1)
    axes.plot(xs, [fmean(pair.numbered.facts.chance for pair in one.pairs) for one in by_length], **canvas.CHANCE)
    axes.set_xticks(xs, numbering.lengths)
    axes.set_xlabel("length of the list")
    _share_axis(axes, "right answers", names)


def _share_axis(axes: Axes, label: str, names: list[str]) -> None:
    canvas.accuracy_axis(axes, label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.name_panel(axes, *names)
