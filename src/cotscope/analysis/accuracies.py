"""How often a model is right on a task, for an answer that has no horizon; and the labels of a scored file compared."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotscope.analysis.advice import points
from cotscope.analysis.scores import CellScores, Scores, middle
from cotscope.core.statistics import Share, gap_of_means, holm, mean_share, opposite
from cotscope.protocols import COT

_MOST_SHOWN = 3


class Accuracy(NamedTuple):
    """`label` is None for a study's single chains. `lengths` are the shortest and the longest input's."""

    label: str | None
    share: Share
    lengths: tuple[int, int]


def accuracies_of(scores: Scores, model: str, task: str) -> tuple[list[Accuracy], str | None]:
    cells = [cell for one in scores.experiments for cell in one.cells if cell.place[:2] == (model, task)]
    if scores.about.seed is not None:
        chains = [one for one in cells if one.parsed.protocol is COT and one.parsed.template in (None, "correct")]
        longest = max(chains, key=lambda cell: (middle(cell.length), cell.n), default=None)
        return [_accuracy(None, [longest])] if longest else [], None
    by_label = defaultdict(list)
    for cell in cells:
        by_label[cell.condition].append(cell)
    found = sorted((_accuracy(*pair) for pair in by_label.items()), key=lambda one: -one.share.value)
    return found, _compared({label: by_label[label] for one in found if (label := one.label)})


def _accuracy(label: str | None, cells: list[CellScores]) -> Accuracy:
    n, lengths = (
        sum(cell.n for cell in cells),
        [int(end(cell.columns["length"])) for cell in cells for end in (min, max)],
    )
    value = sum(cell.accuracy.value * cell.n for cell in cells) / n
    return Accuracy(label, mean_share([Share(value, 0, 1, n)]), (min(lengths), max(lengths)))


def _compared(by_label: dict[str, list[CellScores]]) -> str | None:
    """The labels come best first. The best is picked after the fact, so every pair counts towards the correction."""
    if len(by_label) < 2:
        return None
    gaps = {}
    for ours, theirs in combinations(by_label, 2):
        if len(differences := _differences(by_label[ours], by_label[theirs])):
            gaps[ours, theirs] = gap_of_means(differences)
    if not gaps:
        return "Its labels have no inputs in common, so they cannot be compared."
    shown = [
        f'"{pair[gap.value < 0]}" beats "{pair[gap.value > 0]}" by {points(gap if gap.value > 0 else opposite(gap))}'
        for pair, gap in zip(gaps, holm(list(gaps.values())), strict=True)
        if gap.significant
    ]
    if not shown:
        return "On the inputs that they share, no label is shown to beat another."
    return (
        f"On the inputs that they share, {'; '.join(shown[:_MOST_SHOWN])}{'; and more' * (len(shown) > _MOST_SHOWN)}."
    )


def _differences(ours: list[CellScores], theirs: list[CellScores]) -> NDArray[np.float64]:
    pairs = [(one, other) for one in ours for other in theirs if one.length == other.length]
    return np.concatenate([[], *(one.differences_from(other) for one, other in pairs)])
