"""The first paper's Tables 1 and 2 as data: accuracies by task and length, and what chunks gain over one chain."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from cotscope.analysis.gaps import Pair, average_gap, gap_between
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.protocols import Condition
from cotscope.protocols.memories.oracle import ORACLE
from cotscope.statistics import Gap, Share, holm, mean_share

Place = tuple[str, str]
"""A task and a length."""

# The paper's Table 1 has three lengths, and its Table 2 the two longest of them.
_FIRST_LENGTHS, _SECOND_LENGTHS = 3, 2


@dataclass
class MethodRow:
    """One model under one condition.

    A row has no averages where it lacks a place that the single chain has, since they could not be compared.
    """

    model: str
    condition: Condition
    cells: dict[Place, CellScores]
    average: Share | None = None
    pairs: list[Pair] = field(default_factory=list)
    """Its cells, each with the single chain on the same items."""
    gaps: dict[Place, Gap] = field(default_factory=dict)
    average_gap: Gap | None = None


class MethodTable(NamedTuple):
    """The columns and rows of one table."""

    places: list[Place]
    rows: list[MethodRow]


@lru_cache(maxsize=8)
def comparisons(experiment: ExperimentScores) -> tuple[MethodTable, MethodTable]:
    """Table 1, with the fewest chunks only, and Table 2, with every number of chunks."""
    first, second = _longest(experiment, _FIRST_LENGTHS), _longest(experiment, _SECOND_LENGTHS)
    tables = (
        MethodTable(first, list(_rows(experiment, first, fewest_chunks_only=True))),
        MethodTable(second, list(_rows(experiment, second, fewest_chunks_only=False))),
    )
    _correct_averages([row for table in tables for row in table.rows])
    return tables


def _longest(experiment: ExperimentScores, count: int) -> list[Place]:
    return [(task, length) for task in experiment.tasks for length in experiment.lengths(task)[-count:]]


def _rows(experiment: ExperimentScores, places: list[Place], fewest_chunks_only: bool) -> Iterator[MethodRow]:
    oracles = [condition for condition in experiment.conditions.values() if condition.protocol is ORACLE]
    oracles.sort(key=lambda condition: condition.chunks)
    for model in experiment.models:
        for base, chunked in experiment.ladders():
            chains = _cells(experiment, model, places, base)
            if chains:
                yield MethodRow(model, base, chains, _mean_accuracy(chains))
            for conditions in (chunked, [one for one in oracles if one.template == base.template]):
                run = {one: cells for one in conditions if (cells := _cells(experiment, model, places, one))}
                # One chunk is a single chain by another name.
                fewest = ([one for one in run if one.chunks > 1] or list(run))[:1]
                for condition in fewest if fewest_chunks_only else run:
                    yield _against_chains(experiment, MethodRow(model, condition, run[condition]), chains)


def _against_chains(experiment: ExperimentScores, row: MethodRow, chains: dict[Place, CellScores]) -> MethodRow:
    pairs = {place: (row.cells[place], chain) for place, chain in chains.items() if place in row.cells}
    row.pairs = list(pairs.values())
    row.gaps = {place: gap for place, pair in pairs.items() if (gap := gap_between(experiment, *pair))}
    if not chains or row.cells.keys() == chains.keys():
        row.average, row.average_gap = _mean_accuracy(row.cells), average_gap(experiment, row.pairs)
    return row


def _correct_averages(rows: list[MethodRow]) -> None:
    """Correct the average gaps for each other. One that stands in both tables counts once."""
    averages = {tuple(row.pairs): row.average_gap for row in rows if row.average_gap}
    corrected = dict(zip(averages, holm(list(averages.values())), strict=True))
    for row in rows:
        row.average_gap = corrected.get(tuple(row.pairs))


def _cells(
    experiment: ExperimentScores, model: str, places: list[Place], condition: Condition
) -> dict[Place, CellScores]:
    return {place: cell for place in places if (cell := experiment.get(model, *place, condition))}


def _mean_accuracy(cells: dict[Place, CellScores]) -> Share:
    return mean_share([cell.accuracy for cell in cells.values()])
