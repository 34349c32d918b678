"""The first paper's claim at a glance: wrong updates with and without the old states, wherever those were masked."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cotscope.analysis.answers import Answer
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing

_VIEWS = {"full": "as it is", "mask-placebo": "other tokens hidden", "mask-states": "old states hidden"}


def drawing(answers: Sequence[Answer]) -> Drawing | None:
    masked = [probes for answer in answers for probes in answer.probes if set(_VIEWS) <= set(probes.views)]
    if not masked:
        return None
    figure = Figure((5.6, 1.5 + 0.5 * len(masked)), layout="constrained")
    axes = figure.add_subplot()
    for row, probes in enumerate(masked):
        for index, view in enumerate(_VIEWS):
            if rate := probes.rate(view, "update"):
                place = row + canvas.dodge(index, len(_VIEWS), 0.7)
                canvas.plot_across(axes, place, rate, index, markersize=4, linestyle="")
    names = [
        f"{one.model} on {one.task}" + ("" if one.template == "correct" else f"\n{one.template}") for one in masked
    ]
    axes.set_yticks(range(len(masked)), names)
    axes.set(xlabel="chance that a step writes a wrong state", ylim=(len(masked) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    note = (
        "Measured from the weights, on faultless traces. Bars are 95% intervals over items. Old states interfere where "
        "hiding them lowers the error, and hiding as many other tokens does not. A second line names a step template."
    )
    return canvas.finished(figure, "old-states", "Do old states interfere?", note, list(_VIEWS.values()), lines=False)
