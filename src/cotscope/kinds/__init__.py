"""The kinds of task. A kind says how its tasks are cut, solved, graded and spoken of.

To add one, write a file with a task's class and its `TaskKind`, and list the two in `KINDS`. The rest of cotscope calls
the methods of `kind_of(task)`, and never asks which kind it has.
"""

from typing import Any

from cotscope.kinds.base import TaskKind
from cotscope.kinds.conversation import ConversationKind
from cotscope.kinds.each import EachKind, ElementRowsKind
from cotscope.kinds.logged import LoggedKind, LoggedTask
from cotscope.kinds.puzzle import PuzzleKind
from cotscope.kinds.rows import RowsKind
from cotscope.tasks import Task
from cotscope.tasks.conversations import Conversation
from cotscope.tasks.each.task import EachTask, ElementRows
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.puzzles import Puzzle

__all__ = ["KINDS", "TaskKind", "kind_of"]

KINDS: dict[type, type[TaskKind]] = {
    Task: TaskKind,
    DataTask: RowsKind,
    EachTask: EachKind,
    ElementRows: ElementRowsKind,
    Puzzle: PuzzleKind,
    Conversation: ConversationKind,
    LoggedTask: LoggedKind,
}


def kind_of(task: Task[Any]) -> TaskKind:
    """The kind of this task, found by its class."""
    return next(KINDS[cls] for cls in type(task).__mro__ if cls in KINDS)(task)
