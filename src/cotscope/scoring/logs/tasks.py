"""Which task a recorded reply is to, and what its input is."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, cast

from cotscope.errors import UserError, at, unknown
from cotscope.scoring.logs.formats import Logged
from cotscope.tasks import BUILT_IN, Task, built_in
from cotscope.tasks.answer_format import AnswerFormat
from cotscope.tasks.loading.inputs import as_text, read_stated, read_value
from cotscope.tasks.logged import LoggedTask


class RecordedTasks:
    """Finds the task of each row of a log.

    Rows without a `task` are to the one task that is `named`, or else are graded against their own `truth`.
    """

    def __init__(self, log: Sequence[Logged], named: Mapping[str, Task[Any]], answer: AnswerFormat | None) -> None:
        self._named, self._answer, self._log = named, answer, log
        self._tasks: dict[str, Task[Any]] = {}

    def of(self, logged: Logged) -> tuple[Task[Any], Any]:
        """A row's task and its input."""
        name = str(logged.values.get("task") or "").strip()
        if not name and len(self._named) > 1:
            raise UserError('has no "task" to say which of the tasks it is to.')
        if name not in self._named and name.lower() in BUILT_IN:
            name = name.lower()
        name = name or next(iter(self._named), "")
        if name not in self._tasks:
            self._tasks[name] = copy(self._find(name)) if self._answer else self._find(name)
            if self._answer:
                vars(self._tasks[name])["result_in"] = self._answer.read
        task = self._tasks[name]
        if not name:
            return task, _asked(cast(LoggedTask, task), logged)
        if "input" not in logged.values:
            raise UserError('has no "input". Say where it is, as in --column input=metadata.letters.')
        return task, read_stated(logged.values, task)

    def _find(self, name: str) -> Task[Any]:
        if not name:
            targets = [one.values["truth"] for one in self._log if not _is_blank(one.values.get("truth"))]
            return LoggedTask(str(self._log[0].values.get("suite") or "task"), targets)
        if name not in self._named and name not in BUILT_IN:
            known = [*self._named, *BUILT_IN]
            raise UserError(f"{unknown('task', name, known)} For a task of your own, add --task FILE.")
        return self._named.get(name) or built_in(name)


def _asked(task: LoggedTask, logged: Logged) -> Any:
    values = logged.values
    if _is_blank(values.get("truth")):
        raise UserError('has no "task" and no single "truth" to grade against. Add --task, or --column truth=PATH.')
    if not (logged.messages or "input" in values):
        raise UserError('has no "input". Say where it is, as in --column input=question.')
    with at("length"):
        length = read_value(values["length"], int) if "length" in values else 0
        if "length" in values and length < 1:
            raise UserError("must be 1 or more.")
    prompt = values["input"] if "input" in values else "\n\n".join(turn["content"] for turn in logged.messages or ())
    return task.asked(as_text(prompt), values["truth"], length)


def _is_blank(value: Any) -> bool:
    return value is None or not str(value).strip()
