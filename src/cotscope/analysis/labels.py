"""The labels of a scored file: how often a model is right under each, and which beats which."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cotscope.analysis.gaps import gap_between
from cotscope.analysis.scores import CellScores, Scores
from cotscope.statistics import Gap, Share, gap_of_means, holm, mean_share


class Accuracy(NamedTuple):
    """How often one label is right. `lengths` are the least and most."""

    label: str
    share: Share
    lengths: tuple[int, int]


def accuracies_of(scores: Scores, model: str, task: str) -> tuple[list[Accuracy], dict[tuple[str, str], Gap] | None]:
    """The best label comes first. A study has no labels."""
    by_label = defaultdict(list)
    for cell in scores.cells_of(model, task) if scores.about.is_log else ():
        by_label[cell.condition].append(cell)
    found = sorted((_accuracy(*pair) for pair in by_label.items()), key=lambda one: -one.share.value)
    return found, _compared(scores, {one.label: by_label[one.label] for one in found})


def _accuracy(label: str, cells: list[CellScores]) -> Accuracy:
    n = sum(cell.n for cell in cells)
    lengths = [int(end(cell.columns["length"])) for cell in cells for end in (min, max)]
    value = sum(cell.accuracy.value * cell.n for cell in cells) / n
    return Accuracy(label, mean_share([Share(value, 0, 1, n)]), (min(lengths), max(lengths)))


def _compared(scores: Scores, by_label: dict[str, list[CellScores]]) -> dict[tuple[str, str], Gap] | None:
    """The gap between each two labels that share inputs. The best is picked after the fact, so all are corrected."""
    if len(by_label) < 2:
        return None
    gaps, in_tables = {}, {}
    for ours, theirs in combinations(by_label, 2):
        pairs = [(one, other) for one in by_label[ours] for other in by_label[theirs] if one.length == other.length]
        differences = np.concatenate([[], *(one.differences_from(other) for one, other in pairs)])
        if len(differences):
            gaps[ours, theirs] = gap_of_means(differences)
        # At a single length, this is the very gap that the tables show.
        if len(pairs) == 1 and (gap := gap_between(scores.experiments[0], *pairs[0])):
            in_tables[ours, theirs] = gap
    return dict(zip(gaps, holm(list(gaps.values())), strict=True)) | in_tables
