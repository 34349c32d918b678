"""The figures that any experiment gets, where it has the conditions for them."""

from collections.abc import Iterator

from matplotlib.ticker import MaxNLocator

from cotscope.analysis.causes.controls import Diagnosis
from cotscope.analysis.rules import PARTS
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.report import notes
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing
from cotscope.report.words.controls import GAP_LABELS
from cotscope.statistics import share

_MOST_POSITIONS = 20


def drawings(experiment: ExperimentScores, diagnoses: list[Diagnosis]) -> Iterator[Drawing]:
    split = [one for one in diagnoses if PARTS.keys() <= one.gaps.keys()]
    if split:
        yield _controls(split)
    longest = list({cells[0].place[:2]: cells for cells in experiment.places()}.values())
    priced = [cells for cells in longest if any(cell.tokens for cell in cells)]
    if priced:
        yield _cost(experiment, priced)
    traced = [cells for cells in longest if any(cell.facts.steps_read for cell in cells)]
    if traced:
        yield _positions(experiment, traced)


def _controls(diagnoses: list[Diagnosis]) -> Drawing:
    figure, panels = canvas.panels(len(diagnoses), height=1.8)
    reach = 105 * max(0.1, *(max(-gap.low, gap.high) for one in diagnoses for gap in one.gaps.values()))
    for axes, diagnosis in zip(panels, diagnoses, strict=True):
        for row, gap in enumerate(diagnosis.gaps[name] for name in GAP_LABELS):
            canvas.plot_across(
                axes, row, gap, row, 100, capsize=2, markerfacecolor=None if gap.significant else "white"
            )
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.set_yticks(range(len(GAP_LABELS)), list(GAP_LABELS.values()))
        axes.set(xlabel="gain in accuracy (points)", xlim=(-reach, reach), ylim=(len(GAP_LABELS) - 0.5, -0.5))
        model, task, length = diagnosis.base.place
        canvas.name_panel(axes, model, task, f"L={length}", f"{diagnosis.chunks} chunks", width=24)
    note = (
        f"Measured, {canvas.sizes([one.base.n for one in diagnoses])}. Bars are paired 95% intervals; a filled mark is "
        "significant after Holm's correction. The three lower gaps add up to the first."
    )
    return canvas.finished(figure, "controls", "Δ_SUI and its three parts", note)


def _labels(experiment: ExperimentScores, conditions: list[str]) -> tuple[list[str], str]:
    ours = {
        cell.condition for cell in experiment.cells if cell.condition in conditions and notes.is_ours(experiment, cell)
    }
    note = f" {notes.OURS.removesuffix('.')}, for some tasks or all." if ours else ""
    return [f"{condition} †" if condition in ours else condition for condition in conditions], note


def _cost(experiment: ExperimentScores, places: list[list[CellScores]]) -> Drawing:
    conditions, target = list(experiment.conditions), experiment.about.target
    figure, panels = canvas.panels(len(places), 4 if len(places) > 9 else 3)
    for axes, cells in zip(panels, places, strict=True):
        for cell in cells:
            if cell.tokens:
                canvas.plot_shares(axes, [cell.tokens], [cell.accuracy], conditions.index(cell.condition), linestyle="")
        axes.axhline(target, color="0.3", linewidth=0.8, linestyle="--")
        each = experiment.about.tasks[cells[0].task].words.per_item
        axes.set(xlabel=f"tokens {each}", xlim=(0, 1.08 * max(cell.tokens or 0 for cell in cells)))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        canvas.accuracy_axis(axes)
        canvas.name_panel(axes, cells[0].model, cells[0].task, f"L={cells[0].length}")
    labels, ours = _labels(experiment, conditions)
    note = (
        f"Measured at each task's longest length, {canvas.sizes([cell.n for cells in places for cell in cells])} a "
        f"point, with 95% Wilson intervals. Tokens include prompts. "
        f"The dashed line is the target, {100 * target:g}%.{ours}"
    )
    return canvas.finished(figure, "cost", "Accuracy against tokens", note, labels, lines=False)


def _positions(experiment: ExperimentScores, places: list[list[CellScores]]) -> Drawing:
    traced = [[cell for cell in cells if cell.facts.steps_read] for cells in places]
    shown = {cell.condition for cells in traced for cell in cells}
    conditions = [condition for condition in experiment.conditions if condition in shown]
    figure, panels = canvas.panels(len(places), 4 if len(places) > 9 else 3)
    for axes, cells in zip(panels, traced, strict=True):
        longest = max(len(cell.facts.steps_read) for cell in cells)
        width, lowest = -(-longest // _MOST_POSITIONS), 1.0
        for cell in cells:
            read, right, index = cell.facts.steps_read, cell.facts.steps_right, conditions.index(cell.condition)
            starts = [start for start in range(0, len(read), width) if sum(read[start : start + width])]
            shares = [share(sum(right[at : at + width]), sum(read[at : at + width])) for at in starts]
            xs = [at + (width + 1) / 2 + canvas.dodge(index, len(conditions), 0.4 * width) for at in starts]
            canvas.plot_shares(axes, xs, shares, index, markersize=3, linewidth=0.9, capsize=0, elinewidth=0.4)
            lowest = min(lowest, *(one.low for one in shares))
        margin = 0.04 * (1 - lowest)
        axes.set(xlabel="position in the input", ylabel="step accuracy", ylim=(lowest - margin, 1 + margin))
        axes.set_xlim(0.5, longest + 0.5)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        canvas.name_panel(axes, cells[0].model, cells[0].task, f"L={cells[0].length}")
    labels, ours = _labels(experiment, conditions)
    note = (
        f"Measured at each task's longest length, on the traces that could be read. {notes.STEPS} "
        f"Bars are 95% Wilson intervals; neighbouring positions of long inputs are pooled.{ours}"
    )
    return canvas.finished(figure, "positions", "Step accuracy by position", note, labels)
