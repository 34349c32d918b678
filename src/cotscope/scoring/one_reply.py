"""`cotscope.read_trace`."""

from typing import Any, NamedTuple, cast

from cotscope.errors import UserError
from cotscope.kinds.loading import TaskLike, task_of
from cotscope.parsing.thoughts import answer_text
from cotscope.tasks import Fold
from cotscope.tasks.loading.inputs import read_input
from cotscope.traces.cut_off import read_maybe_cut_off
from cotscope.traces.known_states import read_against_states


class TraceVerdict(NamedTuple):
    """Where a trace first goes wrong, from 1, and how. Both are None for a faultless trace."""

    first_wrong_step: int | None
    error_kind: str | None


def read_trace(task: TaskLike, input: Any, text: str) -> TraceVerdict | None:
    """Judge the steps of a reply to `input`, never its result line. None if they cannot be read."""
    chosen = task_of(task)
    if not chosen.has_true_states:
        no_fold = f"{chosen.name} is no fold over its input, so it has no steps to judge."
        raise UserError(chosen.missing_features[0] if chosen.missing_features else no_fold)
    fold = cast(Fold[Any, Any], chosen)
    item = fold.item_of("", read_input(input, fold))
    if item.states:
        verdict = read_against_states(fold, item.states, answer_text(text))
    else:
        verdict = read_maybe_cut_off(fold, item.start, fold.elements(item.input), answer_text(text))
    return verdict and TraceVerdict(verdict.step, verdict.kind)
