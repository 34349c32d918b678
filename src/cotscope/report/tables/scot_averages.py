"""The comparisons that the supervised chain-of-thought paper makes, each as one gap over all tasks."""

from collections.abc import Sequence
from typing import Any

from cotscope.analysis.gaps import average_gap
from cotscope.analysis.scores import ExperimentScores, paired
from cotscope.core.statistics import Rights, Share, mean_share, share
from cotscope.report import notes
from cotscope.report.tables.table import Table, corrected, listing

# Each condition, and one that the paper finds it to beat.
_CLAIMS = (
    ("cot", "direct"),
    ("cot+correct", "cot"),
    ("cot+correct", "cot+incorrect"),
    ("tot", "cot"),
    ("got", "cot"),
    ("cot+correct", "tot"),
    ("cot+correct", "got"),
)


def averages(experiment: ExperimentScores) -> Table:
    rows = [_compared(experiment, model, *claim) for model in experiment.models for claim in _CLAIMS]
    caption = (
        "The paper finds that each condition beats the one that it is set against. Figures are plain means over the "
        f"tasks and lengths that both ran, on the items that both have. {notes.GAPS_OF_A_TABLE}"
    )
    title = "The paper's comparisons, over all tasks"
    return listing("averages", title, caption, corrected([row for row in rows if row]), stub=3)


def _compared(experiment: ExperimentScores, model: str, condition: str, against: str) -> dict[str, Any] | None:
    pairs = []
    for cell in experiment.cells:
        base = experiment.get(*cell.place, against)
        if base and (cell.model, cell.condition) == (model, condition):
            pairs.append((cell, base))
    gap = average_gap(experiment, pairs)
    if not gap:
        return None
    ours, theirs = zip(*map(paired, pairs), strict=True)
    return {
        "model": model,
        "condition": condition,
        "against": against,
        "cells": len(pairs),
        "n": gap.n,
        "right": _mean_accuracy(ours),
        "the other right": _mean_accuracy(theirs),
        "gap": gap,
    }


def _mean_accuracy(cells: Sequence[Rights]) -> Share:
    return mean_share([share(int(rights.sum()), len(rights)) for rights in cells])
