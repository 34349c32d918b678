"""The comparisons that the second paper makes, each as one gap over all tasks."""

from functools import lru_cache
from typing import NamedTuple

from cotscope.analysis.gaps import Pair, average_gap
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.statistics import Gap, holm

FINDINGS = {
    ("cot", "direct"): "A chain of thought beats no steps",
    ("cot+correct", "cot"): "The right template beats the model's own steps",
    ("cot+correct", "cot+incorrect"): "The right template beats a wrong one",
    ("tot", "cot"): "A tree of thoughts beats a plain chain",
    ("got", "cot"): "A graph of thoughts beats a plain chain",
    ("cot+correct", "tot"): "The right template beats a tree of thoughts",
    ("cot+correct", "got"): "The right template beats a graph of thoughts",
}
"""What the paper finds, by the better condition and the one that it beats."""


class Average(NamedTuple):
    """One model's gap between two conditions, over the tasks and lengths that have both."""

    model: str
    condition: str
    against: str
    pairs: list[Pair]
    gap: Gap


def is_measurable(cell: CellScores) -> bool:
    """A model that thinks out of sight has taken steps, though `direct` forbids them."""
    return not (cell.condition == "direct" and cell.hides_its_steps)


@lru_cache(maxsize=8)
def averages(experiment: ExperimentScores) -> list[Average]:
    """Those of the paper's comparisons that were run, corrected for each other."""
    found = []
    for model in experiment.models:
        for condition, against in FINDINGS:
            cells = [cell for cell in experiment.cells if (cell.model, cell.condition) == (model, condition)]
            pairs = [(cell, base) for cell in cells if (base := experiment.get(*cell.place, against))]
            pairs = [pair for pair in pairs if all(map(is_measurable, pair))]
            if gap := average_gap(experiment, pairs):
                found.append(Average(model, condition, against, pairs, gap))
    return [one._replace(gap=gap) for one, gap in zip(found, holm([one.gap for one in found]), strict=True)]
