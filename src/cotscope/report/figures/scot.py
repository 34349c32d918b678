"""Figures 3 and 4 of the supervised chain-of-thought paper."""

from textwrap import fill, wrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotscope.analysis.scores import ExperimentScores
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing
from cotscope.report.quoted import FOUND_TEMPLATE
from cotscope.report.tables.scot import FEWEST_STEPS, FOUND_BY, found_rates, hiding_models, level_name
from cotscope.scores import RecordedTree

_BOX = 36, 7
_INCHES = 2.5, 1.75


def search(experiment: ExperimentScores, recorded: RecordedTree | None) -> Drawing:
    title = "Figure 3. One recorded tree-of-thought search †"
    if recorded is None:
        figure, (axes,) = canvas.panels(1)
        why = "No tot search got through a round." if "tot" in experiment.conditions else "This figure needs tot."
        canvas.explain_absence(axes, why)
        return Drawing("figure3", title, why, figure)
    rounds = recorded.rounds
    widest = max(len(round_.candidates) for round_ in rounds)
    figure = Figure((max(5.4, _INCHES[0] * widest), _INCHES[1] * len(rounds) + 1.4), layout="constrained")
    axes = figure.add_subplot()
    axes.set_axis_off()
    axes.set(xlim=(-widest / 2, widest / 2), ylim=(len(rounds) + 0.45, 0.05))
    parent = _box(axes, 0, 0.25, f"{recorded.task}\n{_excerpt(recorded.input, 2)}", kept=True)
    for depth, round_ in enumerate(rounds, 1):
        boxes = []
        for index, (text, votes) in enumerate(zip(round_.candidates, round_.votes, strict=True)):
            kept = index == round_.kept
            tally = f"votes: {votes}" if any(round_.votes) else "no vote"
            head = f"Round {depth}, candidate {index + 1}\n{tally}{', KEPT' if kept else ''}"
            x = index - (len(round_.candidates) - 1) / 2
            boxes.append(_box(axes, x, depth, f"{head}\n\n{_excerpt(text, _BOX[1])}", kept))
            arrow = {"arrowstyle": "-|>", "shrinkB": 5} | _stroke(kept)
            axes.annotate("", (0.5, 1), (0.5, 0), xycoords=boxes[-1], textcoords=parent, arrowprops=arrow, zorder=0)
        parent = boxes[round_.kept]
    note = (
        f"Recorded from {recorded.model} on {recorded.item_id}; the outcome was {recorded.outcome}. Texts are "
        "shortened, and a candidate that was cut off or gave no result is left out. Without a valid vote the first "
        "is kept. † The procedure is our reconstruction."
    )
    return canvas.finished(figure, "figure3", title, note)


def found_templates(experiment: ExperimentScores) -> Drawing:
    rates = found_rates(experiment)
    levels = list(dict.fromkeys(level for _, level, _ in rates))
    conditions = [condition for condition in FOUND_BY if condition in experiment.conditions]
    title = "Figure 4. How often a chain of thought finds a correct template by itself"
    hiding = hiding_models(experiment)
    if not (rates or hiding):
        figure, (axes,) = canvas.panels(1, height=0.3)
        why = f"This figure needs cot among the conditions, on inputs of length {FEWEST_STEPS} or more."
        canvas.explain_absence(axes, why)
        return Drawing("figure4", title, why, figure)
    figure, panels = canvas.panels(len(experiment.models), across=2, height=2.8, width=3.3)
    for axes, model in zip(panels, experiment.models, strict=True):
        if model in hiding:
            canvas.explain_absence(axes, f"{model}: not measurable, since it reasons out of sight.")
            continue
        for index, condition in enumerate(conditions):
            found = {x: rate for x, level in enumerate(levels) if (rate := rates.get((model, level, condition)))}
            xs = [x + canvas.dodge(index, len(conditions), 0.6) for x in found]
            canvas.plot_shares(axes, xs, list(found.values()), index, linestyle="")
        axes.set_xticks(range(len(levels)), [fill(level_name(level), 14) for level in levels])
        axes.set(xlabel="level of the task", xlim=(-0.5, len(levels) - 0.5))
        canvas.accuracy_axis(axes, "traces with a running state")
        canvas.name_panel(axes, model)
    note = (
        f"Measured, {canvas.sizes([rate.n for rate in rates.values()] or [0])} a point, with 95% Wilson intervals. "
        f"The rule is our proxy: on an input of length {FEWEST_STEPS} or more, the trace writes a running state of the "
        "task at most steps. Its rates under the two templates are its check. "
        f"Quoted, for GPT-4o by the paper's own judgement: {FOUND_TEMPLATE}."
    )
    return canvas.finished(
        figure, "figure4", title, note, [FOUND_BY[condition] for condition in conditions], lines=False
    )


def _stroke(kept: bool) -> dict[str, Any]:
    colour = canvas.look(0)["color"] if kept else "0.55"
    return {"edgecolor": colour, "linewidth": 1.8 if kept else 0.8, "linestyle": "-" if kept else "--"}


def _box(axes: Axes, x: float, y: float, text: str, kept: bool) -> Any:
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "white"} | _stroke(kept)
    return axes.text(x, y, text, ha="center", va="center", ma="left", size=6.5, family="DejaVu Sans Mono", bbox=frame)


def _excerpt(text: str, most: int) -> str:
    """The beginning and the end, where an answer would be."""
    printable = "".join(sign if sign.isprintable() else " " for sign in text)
    lines = wrap(" ".join(printable.split()), _BOX[0]) or ["(empty)"]
    return "\n".join(
        lines if len(lines) <= most else [*lines[: most // 2], "…", *lines[len(lines) - (most - 1) // 2 :]]
    )
