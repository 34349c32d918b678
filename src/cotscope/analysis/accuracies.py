"""How often a model is right on a task, for an answer that has no horizon; and the labels of a scored file compared."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cotscope.analysis.gaps import gap_between
from cotscope.analysis.scores import CellScores, Scores, middle
from cotscope.statistics import Gap, Share, gap_of_means, holm, mean_share, share


class Accuracy(NamedTuple):
    """How often one label is right, or with no label a study's single chains. `lengths` are the least and most."""

    label: str | None
    share: Share
    lengths: tuple[int, int]


def accuracies_of(
    scores: Scores, model: str, task: str, length: int | None, layout: str | None
) -> tuple[list[Accuracy], dict[tuple[str, str], Gap] | None]:
    cells = [cell for one in scores.experiments for cell in one.cells if cell.place[:2] == (model, task)]
    if not scores.about.is_log:
        longest = plain_cell(scores, model, task, length, layout)
        return [_accuracy(None, [longest])] if longest else _on_searched_rows(scores, model, task), None
    by_label = defaultdict(list)
    for cell in cells:
        by_label[cell.condition].append(cell)
    found = sorted((_accuracy(*pair) for pair in by_label.items()), key=lambda one: -one.share.value)
    return found, _compared(scores, {one.label: by_label[one.label] for one in found if one.label})


def plain_cell(scores: Scores, model: str, task: str, length: int | None, layout: str | None) -> CellScores | None:
    """A study's single chains in `layout`: at `length` if it has any there, or else at the longest."""
    cells = [cell for one in scores.experiments for cell in one.cells if cell.place[:2] == (model, task)]
    chains = [one for one in cells if one.parsed.protocol.plain and one.parsed.template in (None, "correct")]
    chains = [one for one in chains if one.facts.layout == layout] or chains
    chains = [one for one in chains if one.length == str(length)] or chains
    return max(chains, key=lambda cell: (middle(cell.length), cell.n), default=None)


def _on_searched_rows(scores: Scores, model: str, task: str) -> list[Accuracy]:
    """A search on a task's own rows does not choose their lengths, so its chains give an accuracy too."""
    for search in scores.about.searches:
        if (search.model, search.task) == (model, task) and search.chains and search.on_rows:
            lengths = [chain.length for chain in search.chains]
            right = share(sum(chain.right for chain in search.chains), len(lengths))
            return [Accuracy(None, right, (min(lengths), max(lengths)))]
    return []


def _accuracy(label: str | None, cells: list[CellScores]) -> Accuracy:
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
