"""Find out within a few calls if the answer format of a task from data matches no reply."""

from collections import defaultdict

from cotscope.core.values import describe
from cotscope.errors import UserError
from cotscope.protocols.problem import Problem

_REPLIES = 8


class AnswerFormats:
    """Keeps the first replies to each task from data, until one can be read.

    While a task's format is untried, its items go one at a time.
    """

    def __init__(self) -> None:
        self.tried: set[str] = set()
        self._unread: dict[str, list[str]] = defaultdict(list)

    def take(self, problem: Problem) -> None:
        """Anything but an unparsed reply ends the trial: a reply that is cut off says nothing against the format."""
        task = problem.task
        if not problem.calls:
            return
        if any(call.reading.failure != "unparsed" for call in problem.calls):
            self.tried.add(task.name)
            return
        unread = self._unread[task.name]
        unread += [call.reply.answer for call in problem.calls]
        if len(unread) >= _REPLIES:
            raise UserError(
                f"none of the first {len(unread)} replies holds {task.answer_format_words} whose value is "
                f"{describe(task.kind)}. One ends: {unread[-1][-200:]!r}. Change `answer` or `kind` in the task's "
                "file; the replies are stored, and will be read anew.",
                at=f"task {task.name}",
            )
