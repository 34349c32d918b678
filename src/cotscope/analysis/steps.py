"""What the steps and chunks of a cell's traces say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from cotscope.analysis.scores import CellScores
from cotscope.scores import ChunkResults
from cotscope.statistics import Share, share


@dataclass(frozen=True)
class StepSummary:
    """What a cell's traces show of its single steps."""

    read: Share
    step_accuracy: float | None
    sound: Share | None
    """Of the right answers whose traces were read, those with no wrong step."""
    half_length: float | None


def summarise_steps(cell: CellScores) -> StepSummary | None:
    """None where the condition or the task has no trace of steps that are judged one by one."""
    read = cell.columns["trace_read"] == 1
    if np.isnan(cell.columns["trace_read"]).all() or (read.all() and not cell.facts.steps_read):
        return None
    clean = np.isnan(cell.columns["first_wrong_step"])
    judged, right = sum(cell.facts.steps_read), read & cell.right
    return StepSummary(
        share(int(read.sum()), cell.replies),
        sum(cell.facts.steps_right) / judged if judged else None,
        share(int((right & clean).sum()), int(right.sum())) if right.any() else None,
        half_length(int((~clean).sum()), float(cell.columns["steps_followed"].sum())),
    )


def half_length(first_errors: int, steps_at_risk: float) -> float | None:
    """The length at which half the traces have gone wrong, if every step is as risky as those seen were on average."""
    if not first_errors:
        return None
    return log(0.5) / log(1 - first_errors / steps_at_risk) if first_errors < steps_at_risk else 0.0


def independent_chunks(chunks: Sequence[ChunkResults], count: int, state_count: int | None) -> float:
    """The accuracy that `count` chunks would give if each erred at its own rate, whatever the others did.

    Among few states, a wrong one is taken to be any other with equal chance. In a count, errors add up by their size.
    """
    if len(chunks) < count:
        return 0.0
    off_by: dict[int, float] = {0: 1.0}
    for results in chunks:
        errors = defaultdict(float, {size: times / results.total for size, times in sorted(results.off_by.items())})
        errors[0] += results.right / results.total
        others = range(1, state_count or 0)
        for size in others:
            errors[size] += results.wrong / results.total / len(others)
        combined = defaultdict[int, float](float)
        for so_far, chance in off_by.items():
            for size, rate in errors.items():
                combined[(so_far + size) % state_count if state_count else so_far + size] += chance * rate
        off_by = {size: chance for size, chance in combined.items() if chance > 1e-7}
    return off_by.get(0, 0.0)
