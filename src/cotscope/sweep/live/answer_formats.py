"""Find out within a few calls if the answer format of a task from data matches no reply."""

from collections import defaultdict
from math import inf

from cotscope.errors import UserError
from cotscope.parsing.values import describe
from cotscope.probes.questions import PROBE
from cotscope.protocols import parse_condition
from cotscope.protocols.problem import Problem
from cotscope.study.grid import Cell

_REPLIES = 8


class AnswerFormats:
    """Keeps the first replies to each task from data, until one can be read.

    While a task's format is untried, its items go one at a time.
    """

    def __init__(self) -> None:
        self._tried: set[tuple[str, bool]] = set()
        self._unread: dict[tuple[str, bool], list[str]] = defaultdict(list)

    def is_untried(self, cell: Cell, problem: Problem) -> bool:
        has_own_format = bool(problem.task.items_from_data) and cell.condition != PROBE
        return has_own_format and _format_of(cell, problem) not in self._tried

    def take(self, cell: Cell, problem: Problem) -> None:
        """Anything but an unparsed reply ends the trial: a reply that is cut off says nothing against the format."""
        task, which = problem.task, _format_of(cell, problem)
        if not problem.calls:
            return
        if any(call.reading.failure != "unparsed" for call in problem.calls):
            self._tried.add(which)
            return
        unread = self._unread[which]
        unread += [call.reply.said for call in problem.calls]
        if len(unread) < _REPLIES:
            return
        words, value, keys = task.answer_format_words, describe(task.kind), "`answer` or `kind`"
        carry = task.carried_between_chunks
        if carry and carry.answer and not problem.calls[-1].chunk.final:
            words, keys = carry.answer.words, "`carry.answer` or `carry.start`"
            value = f"{describe(carry.kind)} of the same shape as {carry.start_json}"
        raise UserError(
            f"none of the first {len(unread)} replies holds {words} whose value is {value}. "
            f"One ends: {unread[-1][-200:]!r}. Change {keys} in the task's file; the replies are stored, and will be "
            "read anew.",
            at=f"task {task.name}",
        )


def _format_of(cell: Cell, problem: Problem) -> tuple[str, bool]:
    """The task, and whether the cell's first call is for the task's own carry. A proposed one may be unreadable."""
    if not problem.task.carried_between_chunks or (cell.recipe and cell.recipe.wording.carry):
        return cell.task, False
    if cell.recipe:
        return cell.task, (cell.recipe.chunk_size or inf) < len(problem.item.input)
    return cell.task, parse_condition(cell.condition).chunks > 1
