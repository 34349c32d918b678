"""The table of the comparisons that the supervised chain-of-thought paper makes."""

from collections.abc import Sequence
from typing import Any

from cotscope.analysis.scores import ExperimentScores, paired
from cotscope.analysis.scot import Average, averages
from cotscope.report import notes
from cotscope.report.tables.table import Table, listing
from cotscope.statistics import Rights, Share, mean_share, share


def averages_table(experiment: ExperimentScores) -> Table:
    caption = (
        "The paper finds that each condition beats the one that it is set against. Figures are plain means over the "
        f"tasks and lengths that both ran, on the items that both have. {notes.GAPS_OF_A_TABLE}"
    )
    title = "The paper's comparisons, over all tasks"
    return listing("averages", title, caption, list(map(_row, averages(experiment))), stub=3)


def _row(average: Average) -> dict[str, Any]:
    ours, theirs = zip(*map(paired, average.pairs), strict=True)
    return {
        "model": average.model,
        "condition": average.condition,
        "against": average.against,
        "cells": len(average.pairs),
        "n": average.gap.n,
        "right": _mean_accuracy(ours),
        "the other right": _mean_accuracy(theirs),
        "gap": average.gap,
    }


def _mean_accuracy(cells: Sequence[Rights]) -> Share:
    return mean_share([share(int(rights.sum()), len(rights)) for rights in cells])
