"""What the weights predict of a greedy chain, set against the chain that the model really wrote for the same item."""

from collections.abc import Iterator
from typing import NamedTuple

from cotscope.analysis.probes import Probes
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.protocols import COT, Condition


class Prediction(NamedTuple):
    """The first wrong step of one item, or None where there is none."""

    predicted: int | None
    written: int | None


def predictions_of(experiment: ExperimentScores) -> Iterator[tuple[Probes, list[Prediction]]]:
    for probes in experiment.probes:
        cell = experiment.get(probes.model, probes.task, probes.length, Condition(COT, template=probes.template))
        if cell and not probes.sampled and "full" in probes.views and (found := paired_with(probes, cell)):
            yield probes, found


def paired_with(probes: Probes, cell: CellScores) -> list[Prediction]:
    """A greedy chain follows the faultless trace up to the first token that is not the likeliest.

    If that token is only other wording, nothing follows for the steps, and the item is left out. So is one whose own
    chain cannot be read. The weights are read for every item in turn, so an item's place is its index.
    """
    chains, found = dict(zip(cell.by_unit()[0].tolist(), cell.chains(), strict=True)), []
    for index, (_, steps) in enumerate(probes.of("full").groupby("item_id", sort=False)):
        leaving = steps["greedy"].droplevel("item_id").dropna().sort_index()
        chain = chains.get(index)
        if chain and chain.traced and (leaving.empty or leaving.iloc[0] == "wrong"):
            found.append(Prediction(None if leaving.empty else int(leaving.index[0]), chain.first_wrong))
    return found
