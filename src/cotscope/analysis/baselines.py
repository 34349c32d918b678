"""The cells of what the user runs today, where that is not a single chain of thought."""

from cotscope.analysis.horizons import Chains
from cotscope.analysis.scores import CellScores, ExperimentScores, Scores
from cotscope.search.survival import RightByChance


def baseline_cells(scores: Scores, model: str, task: str) -> list[tuple[ExperimentScores, CellScores]]:
    """Those of a baseline that an experiment names, or else a conversation's `whole`. The longest comes first."""
    cells = [(one, cell) for one in scores.experiments for cell in one.cells if cell.place[:2] == (model, task)]
    named = [(one, cell) for one, cell in cells if cell.condition == one.about.baseline]
    found = named or [(one, cell) for one, cell in cells if cell.parsed.protocol.plain and cell.parsed.protocol.policy]
    found.sort(key=lambda pair: (-(pair[1].mean("length") or 0), -pair[1].n))
    # A cell that two experiments share counts once.
    by_length = {cell.length: (one, cell) for one, cell in reversed(found) if cell.condition == found[0][1].condition}
    return [pair for pair in found if pair in by_length.values()]


def chains_in(cells: list[CellScores]) -> Chains:
    chains = [chain for cell in cells for chain in cell.chains()]
    return Chains(cells[0].parsed.template, cells[0].facts.layout, chains, RightByChance())
