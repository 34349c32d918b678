"""Items that send the same prompts to a deterministic model are not independent evidence."""

from collections.abc import Sequence
from statistics import fmean

from cotscope.analysis.scores import CellScores
from cotscope.statistics import Gap, widened


def determinism(cells: Sequence[CellScores]) -> float:
    """From 0 to 1, how far a prompt that failed once fails again, beyond chance. With no evidence it is 1."""
    sharing = [cell.facts.sharing for cell in cells]
    by_chance = sum(one.repeats * one.error for one in sharing)
    possible = sum(one.repeats for one in sharing) - by_chance
    return max(0.0, (sum(one.wrong_repeats for one in sharing) - by_chance) / possible) if possible > 0 else 1.0


def allowing_for_sharing(found: Gap, pair: Sequence[CellScores], cells: Sequence[CellScores]) -> Gap:
    """Widened by the design effect of both sides. `cells` are all that bear on the model's determinism."""
    return widened(found, shared_variance(pair, cells))


def shared_variance(pair: Sequence[CellScores], cells: Sequence[CellScores]) -> float:
    """What shared prompts add to the variance of a gap."""
    accuracy, alike = fmean(cell.accuracy.value for cell in pair), determinism(cells)
    surplus = sum((_units_a_prompt(cell) - 1) / cell.n for cell in pair)
    return alike * surplus * accuracy * (1 - accuracy)


def _units_a_prompt(cell: CellScores) -> float:
    """Several replies to one input already count as one unit, so they are not counted as sharing again."""
    return max(1.0, cell.facts.sharing.items_a_prompt * cell.n / cell.replies)
