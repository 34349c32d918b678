"""`cotscope.read_trace`."""

from typing import Any, NamedTuple

from cotscope.core.extraction import answer_text
from cotscope.errors import UserError
from cotscope.tasks import Fold
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.loading.inputs import read_input
from cotscope.tasks.loading.own_tasks import TaskLike, task_of
from cotscope.traces.cut_off import read_maybe_cut_off
from cotscope.traces.known_states import read_against_states


class TraceVerdict(NamedTuple):
    """Both are None for a faultless trace. Steps count from 1."""

    first_wrong_step: int | None
    error_kind: str | None


def read_trace(task: TaskLike, input: Any, text: str) -> TraceVerdict | None:
    """Judge the steps of a reply to `input`, never its result line. None if they cannot be read."""
    fold = task_of(task)
    if not isinstance(fold, Fold):
        raise UserError(f"{fold.name} is no fold over its input, so it has no steps to judge.")
    if isinstance(fold, DataTask):
        rows = [item.input for item in fold.rows if item.input == input]
        if len(rows) != 1 or not fold.knows_states:
            raise UserError(f"input: must be that of exactly one row of {fold.name}'s data, with a states column.")
        verdict = read_against_states(fold, rows[0], answer_text(text))
    else:
        verdict = read_maybe_cut_off(fold, fold.start, fold.elements(read_input(input, fold)), answer_text(text))
    return verdict and TraceVerdict(verdict.step, verdict.kind)
