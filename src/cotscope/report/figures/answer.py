"""The one figure beside the answers."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cotscope.analysis.answers import Answer
from cotscope.analysis.probes import Probes
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing
from cotscope.report.figures.searches import draw_horizon
from cotscope.statistics import Share

_SIZE = 4.2, 3.3
_VIEWS = {
    "full": "as it is",
    "numbered": "elements numbered",
    "mask-states": "old states hidden",
    "blank": "old states blanked out",
    "recent": "older lines dropped",
    "errors": "after wrong steps",
}
_MOST_ROWS = 8


def drawing(answers: Sequence[Answer]) -> Drawing | None:
    """Of the first answer's steps, or its horizon over several lengths; or, where it has neither, of the accuracies."""
    if not answers:
        return None
    lead, figure = answers[0], Figure(_SIZE, layout="constrained")
    axes, name = figure.add_subplot(), f"{lead.model} on {lead.task}"
    if lead.probes and (lead.causes or not lead.chains):
        title, labels = f"{name}: where steps go wrong", _steps(axes, lead.probes[0])
        note = (
            "The chance that a step is wrong, when all earlier steps are handed to the model. Bars are 95% intervals."
        )
    elif lead.horizon and lead.chains and len({chain.length for chain in lead.chains.chains}) > 1:
        title, labels = (
            f"{name}: how far it gets",
            ["right answer"] if lead.horizon.basis == "answers" else ["right answer", "no wrong step"],
        )
        draw_horizon(axes, lead.horizon, lead.chains)
        note = "Bars are 95% intervals."
        if not lead.horizon.over:
            note += " At the line, half of the chains hold a wrong step."
    elif any(one.accuracies or one.today for one in answers):
        title, labels, note = "How often the answer is right", [], "Bars are 95% intervals."
        _accuracies(axes, answers)
    else:
        return None
    canvas.name_panel(axes, title, width=48)
    return canvas.finished(figure, "answer", title, note, labels, lines=bool(lead.probes and lead.causes))


def _steps(axes: Axes, probes: Probes) -> list[str]:
    views, last = [view for view in _VIEWS if view in probes.views][:3], probes.rows["position"].max()
    for index, view in enumerate(views):
        points = list(probes.by_position(view, "step", 5))
        xs = [x + canvas.dodge(index, len(views), 0.05 * last) for x, _ in points]
        canvas.plot_shares(axes, xs, [rate for _, rate in points], index, capsize=0)
    axes.set(xlabel="step", ylabel="chance of a wrong step", xlim=(0, last + 1), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return [_VIEWS[view] for view in views]


def _accuracies(axes: Axes, answers: Sequence[Answer]) -> None:
    rows = [((one.model, one.task, label), share) for one in answers for label, share in _shares(one)][:_MOST_ROWS]
    differing = [part for part in range(3) if len({names[part] for names, _ in rows}) > 1] or [0]
    for row, (_, share) in enumerate(rows):
        canvas.plot_across(axes, row, share, 0, capsize=2)
    labels = ["\n".join(str(names[part])[:24] for part in differing) for names, _ in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlabel="right answers", xlim=(-0.03, 1.03), ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _shares(answer: Answer) -> list[tuple[str, Share]]:
    if answer.today and not answer.accuracies:
        return [("today", answer.today.share)]
    return [(one.label, one.share) for one in answer.accuracies]
