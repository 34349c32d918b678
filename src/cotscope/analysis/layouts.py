"""Single chains on a flat list against the same chains on a numbered one, wherever a study has run both."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotscope.analysis.scores import NO_WAY_OF_WORKING, CellScores, Scores, middle, paired
from cotscope.protocols import COT
from cotscope.statistics import Gap, Rights, Share, gap, mean_gap, mean_share, share


class Layouts(NamedTuple):
    """Two cells of single chains on the same items."""

    flat: CellScores
    numbered: CellScores

    def right_steps(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each layout, how many steps of each item come before its first wrong one.

        Items are left out where either chain cannot tell, because it is unreadable or was cut off too early.
        """
        indices = self.flat.columns["item_index"], self.numbered.columns["item_index"]
        _, *places = np.intersect1d(*indices, return_indices=True)
        flat, numbered = (_right_steps(cell)[place] for cell, place in zip(self, places, strict=True))
        known = ~np.isnan(flat + numbered)
        return flat[known], numbered[known]


class Contrast(NamedTuple):
    """One share in both layouts, and what numbering adds to it."""

    flat: Share
    numbered: Share
    gain: Gap


@dataclass
class Numbering:
    """What numbering the elements does for one model under one condition. Figures are plain means over the cells."""

    model: str
    condition: str
    pairs: list[Layouts]

    @property
    def lengths(self) -> list[str]:
        return sorted({pair.flat.length for pair in self.pairs}, key=middle)

    def at(self, length: str) -> "Numbering":
        return Numbering(self.model, self.condition, [pair for pair in self.pairs if pair.flat.length == length])

    def answers(self) -> Contrast:
        """The share of right answers."""
        return _contrast([paired(pair) for pair in self.pairs])

    def faultless_for(self, steps: int) -> Contrast | None:
        """The share of chains whose first so many steps are right."""
        rights = [[counts >= steps for counts in pair.right_steps()] for pair in self.pairs]
        known = [both for both in rights if len(both[0])]
        return _contrast(known) if known else None

    @property
    def shortest_input(self) -> int:
        return int(min(pair.flat.columns["length"].min() for pair in self.pairs))


def numberings(scores: Scores) -> list[Numbering]:
    cells: dict[tuple[str, ...], dict[str, CellScores]] = defaultdict(dict)
    for cell in scores.distinct(cell for one in scores.experiments for cell in one.cells if not cell.has_cut_prompts):
        if cell.parsed.protocol is COT and cell.parsed.template not in NO_WAY_OF_WORKING:
            _, layout, pool = scores.setting_of(cell)
            cells[cell.model, cell.condition, pool, cell.task, cell.length][layout] = cell
    pairs: dict[tuple[str, ...], list[Layouts]] = defaultdict(list)
    for setting, by_layout in cells.items():
        # A task that is no list has the same prompt in both.
        if len(by_layout) == 2 and not by_layout["flat"].asks_the_same_as(by_layout["numbered"]):
            pairs[setting[:3]].append(Layouts(**by_layout))
    return [Numbering(model, condition, some) for (model, condition, _), some in pairs.items()]


def _right_steps(cell: CellScores) -> NDArray[np.float64]:
    """NaN where a chain has no wrong step to be seen, and was not followed to the end of its input."""
    first_wrong, length = cell.columns["first_wrong_step"], cell.columns["length"]
    faultless = np.where(cell.columns["steps_followed"] >= length, length, np.nan)
    return np.where(np.isnan(first_wrong), faultless, np.minimum(first_wrong - 1, length))


def _contrast(cells: list[list[Rights]]) -> Contrast:
    """Each cell has its items' rights in the flat layout, and in the numbered one."""
    flat, numbered = (
        mean_share([share(int(one.sum()), len(one)) for one in side]) for side in zip(*cells, strict=True)
    )
    return Contrast(flat, numbered, mean_gap([gap(better, base) for base, better in cells]))
