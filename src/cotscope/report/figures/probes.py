"""The figures of an experiment's probes: errors by position, attention, and the masks."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cotscope.analysis.probes import PARTS, Comparison, Probes
from cotscope.analysis.scores import ExperimentScores
from cotscope.params.sections import MASKS, TEXT_VIEWS
from cotscope.report import notes
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing

_BINS = 5, 10
# These take away what a model finds its place by, so they say nothing about reading.
_NOT_FOR_READING = ("blank", "recent")
_HIDDEN = {"mask-states": "the states", "mask-placebo": "as many other tokens", "mask-lines": "the whole lines"}
_MAPS = {
    "latest": "share on the latest step",
    "stale": "share on older steps",
    "epsilon": "ε: older steps' part of the output",
}


def drawings(experiment: ExperimentScores, attention: pd.DataFrame) -> Iterator[Drawing]:
    if experiment.probes:
        yield _by_position(experiment)
    if len(attention):
        yield _attention(attention)
    masked = [probes for probes in experiment.probes if set(MASKS) & set(probes.views)]
    if masked:
        yield _masks(masked)


def _by_position(experiment: ExperimentScores) -> Drawing:
    views = [view for view in TEXT_VIEWS if any(view in probes.views for probes in experiment.probes)]
    figure, panels = canvas.panels(2 * len(experiment.probes), across=2, width=3.2)
    for axes, (probes, part) in zip(panels, [(one, part) for one in experiment.probes for part in PARTS], strict=True):
        last, highest, bins = probes.rows["position"].max(), 0.01, _BINS[not probes.sampled]
        for index, view in enumerate(views):
            shown = view in probes.views and not (part == "read" and view in _NOT_FOR_READING)
            points = list(probes.by_position(view, part, bins)) if shown else []
            if points:
                xs = [x + canvas.dodge(index, len(views), 0.35 * last / bins) for x, _ in points]
                canvas.plot_shares(
                    axes, xs, [rate for _, rate in points], index, markersize=3.5, linewidth=1, capsize=0
                )
                highest = max(highest, *(rate.high for _, rate in points))
        canvas.name_panel(axes, probes.model, probes.task, f"L={probes.length}", width=40)
        if not axes.has_data():
            canvas.explain_absence(axes, f"No {part} could be scored, or the template names no element.")
            continue
        axes.set(
            xlabel="position of the step",
            ylabel=f"{part} error",
            xlim=(0, last + 1),
            ylim=(-0.03 * highest, 1.05 * highest),
        )
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    note = (
        f"Measured, {_items(experiment.probes)}. {notes.probing(experiment)} Neighbouring positions are pooled, and "
        "bars are 95% intervals over items."
    )
    if set(_NOT_FOR_READING) & set(views):
        note += " blank and recent say nothing about reading, and are left out there."
    return canvas.finished(figure, "probes", "Read and update error against position", note, views)


def _attention(attention: pd.DataFrame) -> Drawing:
    places = list(attention.groupby(["model", "task", "length"], sort=False))
    figure, panels = canvas.panels(len(_MAPS) * len(places), across=len(_MAPS), height=2.3, width=2.9)
    for row, ((model, task, length), rows) in enumerate(places):
        for axes, (column, label) in zip(panels[row * len(_MAPS) :], _MAPS.items(), strict=False):
            grid = rows.pivot(index="layer", columns="position", values=column)
            # The two shares have one scale, so that they can be compared.
            most = rows[[column] if column == "epsilon" else ["latest", "stale"]].max().max()
            extent = (grid.columns[0] - 0.5, grid.columns[-1] + 0.5, -0.5, len(grid) - 0.5)
            image = axes.imshow(
                grid,
                cmap="viridis",
                vmin=0,
                vmax=most,
                origin="lower",
                aspect="auto",
                extent=extent,
                interpolation="nearest",
            )
            figure.colorbar(image, ax=axes, pad=0.02).outline.set_visible(False)
            axes.grid(False)
            axes.set(xlabel="position of the step", ylabel="layer", title=f"{model} · {task} · L={length}\n{label}")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(5, integer=True))
    note = (
        "Measured where each line's first state is predicted: means over heads and "
        f"{canvas.sizes(list(attention['items']))} items. Older steps grow in number with the position; attention.csv "
        "also has their share for each token, and the first token's sink. ε is the norm of their part of a head's "
        "output over that of the whole. Attention is not cause."
    )
    return canvas.finished(figure, "attention", "Attention on the latest and on older steps", note)


def _masks(masked: list[Probes]) -> Drawing:
    figure, panels = canvas.panels(len(masked), height=1.7, width=3.2)
    for axes, probes in zip(panels, masked, strict=True):
        rows = [Comparison(mask, "full", "update") for mask in MASKS] + [Comparison(*MASKS[:2], "update")]
        changes = {f"{one.view}\nminus {one.against}": change for one in rows if (change := probes.change(one))}
        for row, change in enumerate(changes.values()):
            canvas.plot_across(axes, row, change, row, 100, capsize=2)
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.set_yticks(range(len(changes)), list(changes))
        axes.set(xlabel="change in update error (points)", ylim=(len(changes) - 0.5, -0.5))
        canvas.name_panel(axes, probes.model, probes.task, f"L={probes.length}")
    hidden = "; ".join(f"{mask} hides {_HIDDEN[mask]}" for mask in MASKS if any(mask in one.views for one in masked))
    note = (
        f"Measured over all steps, {_items(masked)}, with 95% intervals over items. Left of the line, hiding helps. "
        f"In all steps before the latest, {hidden}. Text and positions stay the same, but the earlier lines' "
        "representations change."
    )
    return canvas.finished(figure, "masks", "Masks against their placebo", note)


def _items(settings: Sequence[Probes]) -> str:
    return f"{canvas.sizes([probes.rows['item_id'].nunique() for probes in settings])} items"
