"""Figures 3 and 4 of the state-interference paper."""

from math import log2

from cotscope.analysis.scores import ExperimentScores, middle
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing
from cotscope.report.tables.sui import method_name
from cotscope.statistics import mean_share


def by_length(experiment: ExperimentScores, name: str = "figure3") -> Drawing:
    conditions = [str(one) for base, chunked in experiment.ladders() for one in (base, *chunked)]
    conditions = [one for one in conditions if one in experiment.conditions]
    if name != "figure3" or not conditions:
        conditions = list(experiment.conditions)
    pairs = list(dict.fromkeys((cell.model, cell.task) for cell in experiment.cells))
    figure, panels = canvas.panels(len(pairs), len(experiment.tasks) if 1 < len(experiment.tasks) <= 4 else 3)
    for axes, (model, task) in zip(panels, pairs, strict=True):
        lengths = experiment.lengths(task)
        xs = list(map(middle, lengths))
        spread, chances = (xs[-1] - xs[0]) or 1, dict[float, float]()
        for index, condition in enumerate(conditions):
            cells = [cell for length in lengths if (cell := experiment.get(model, task, length, condition))]
            shift = canvas.dodge(index, len(conditions), spread * (0.12 if len(xs) > 1 else 0.6))
            canvas.plot_shares(axes, [middle(c.length) + shift for c in cells], [c.accuracy for c in cells], index)
            chances |= {middle(cell.length): cell.facts.chance for cell in cells}
        points = (
            sorted(chances.items())
            if len(chances) > 1
            else [(x + d, y) for x, y in chances.items() for d in (-0.5, 0.5)]
        )
        axes.plot(*zip(*points, strict=True), **canvas.CHANCE)
        axes.set_xticks(xs, lengths)
        axes.set_xlabel("input length L")
        canvas.accuracy_axis(axes)
        canvas.name_panel(axes, model, task)
    note = f"Measured, {canvas.sizes([cell.n for cell in experiment.cells])} a point. Bars are 95% Wilson intervals."
    note += " Points of one length are set a little apart." * (len(conditions) > 1)
    if name == "figure3" and any(experiment.ladders()):
        parsed = [experiment.conditions[condition] for condition in conditions]
        conditions = [method_name(one, len({one.template for one in parsed}) > 1) for one in parsed]
    return canvas.finished(
        figure,
        name,
        ("Figure 3. " if name == "figure3" else "") + "Accuracy against input length",
        note,
        conditions,
        chance=True,
    )


def by_chunks(experiment: ExperimentScores) -> Drawing:
    lengths = sorted(dict.fromkeys(cell.length for cell in experiment.cells), key=middle)
    families = [(model, *ladder) for model in experiment.models for ladder in experiment.ladders()]
    figure, panels = canvas.panels(len(families), height=2.6)
    if not families:
        canvas.explain_absence(panels[0], "This figure needs cot or ssq-N among the conditions.")
    totals = []
    for axes, (model, base, chunked) in zip(panels, families, strict=False):
        rungs = {one.chunks: one for one in (base, *chunked) if str(one) in experiment.conditions}
        for index, length in enumerate(lengths):
            tasks = [task for task in experiment.tasks if length in experiment.lengths(task)]
            groups = [[experiment.get(model, task, length, one) for task in tasks] for one in rungs.values()]
            found = {
                n: [cell.accuracy for cell in cells if cell]
                for n, cells in zip(rungs, groups, strict=True)
                if any(cells)
            }
            means = list(map(mean_share, found.values()))
            canvas.plot_shares(axes, [log2(n) + canvas.dodge(index, len(lengths), 0.15) for n in found], means, index)
            totals += [mean.n for mean in means]
        axes.set_xticks([log2(n) for n in rungs], ["1 (CoT)" if n == 1 else str(n) for n in rungs])
        axes.set(xlabel="number of chunks N", xlim=(-0.25, log2(max(rungs, default=1)) + 0.25))
        canvas.accuracy_axis(axes, "mean accuracy")
        canvas.name_panel(axes, model, *([f"{base.template} template"] if base.template else []))
    note = (
        f"Measured: the mean over {', '.join(experiment.tasks)}, {canvas.sizes(totals or [0])} a point. "
        "Bars are 95% Wilson intervals."
    )
    return canvas.finished(
        figure,
        "figure4",
        "Figure 4. Accuracy against the number of chunks",
        note,
        [f"L = {length}" for length in lengths],
    )
