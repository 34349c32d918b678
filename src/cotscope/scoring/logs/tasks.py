"""Which task a recorded reply is to, and what its input is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from cotscope.core.values import to_json
from cotscope.errors import UserError, at, unknown
from cotscope.scoring.logs.formats import Logged
from cotscope.tasks import BUILT_IN, Task, built_in
from cotscope.tasks.from_data import AnswerFormat, DataTask
from cotscope.tasks.loading.inputs import as_text, check_truth, read_elements, read_input, read_value
from cotscope.tasks.logged import LoggedTask


class RecordedTasks:
    """Rows without a `task` are to the one task that is `named`, or else are graded against their own `truth`."""

    def __init__(self, log: Sequence[Logged], named: Mapping[str, Task[Any]], answer: AnswerFormat | None) -> None:
        self._named, self._answer, self._log = named, answer, log
        self._tasks: dict[str, Task[Any]] = {}
        self._rows: dict[tuple[str, ...], list[Any]] = defaultdict(list)

    def of(self, logged: Logged) -> tuple[Task[Any], Any]:
        name = str(logged.values.get("task") or "").strip()
        if not name and len(self._named) > 1:
            raise UserError('has no "task" to say which of the tasks it is to.')
        name = name.lower() if name not in self._named and name.lower() in BUILT_IN else name
        if (name := name or next(iter(self._named), "")) not in self._tasks:
            self._tasks[name] = task = copy(self._find(name)) if self._answer else self._find(name)
            if self._answer:
                vars(task)["result_in"] = self._answer.read
            for item in task.rows if isinstance(task, DataTask) else ():
                self._rows[task.name, *item.input].append(item.input)
        task = self._tasks[name]
        return task, _asked(task, logged) if isinstance(task, LoggedTask) else self._input(task, logged.values)

    def _find(self, name: str) -> Task[Any]:
        if not name:
            targets = [one.values["truth"] for one in self._log if not _is_blank(one.values.get("truth"))]
            return LoggedTask(str(self._log[0].values.get("suite") or "task"), targets)
        if name not in self._named and name not in BUILT_IN:
            known = [*self._named, *BUILT_IN]
            raise UserError(f"{unknown('task', name, known)} For a task of your own, add --task FILE.")
        return self._named.get(name) or built_in(name)

    def _input(self, task: Task[Any], values: Mapping[str, Any]) -> Any:
        if "input" not in values:
            raise UserError('has no "input". Say where it is, as in --column input=metadata.letters.')
        if isinstance(task, DataTask):
            with at("input"):
                rows = self._rows[task.name, *read_elements(values["input"])]
                if len({to_json([row.start, row.truth]) for row in rows}) != 1:
                    raise UserError(f"must be that of one row of {task.name}'s data, but {len(rows)} rows have it.")
            given = rows[0]
        else:
            given = read_input(values["input"], task)
        check_truth(values.get("truth"), task, given)
        return given


def _asked(task: LoggedTask, logged: Logged) -> Any:
    values = logged.values
    if _is_blank(values.get("truth")):
        raise UserError('has no "task" and no single "truth" to grade against. Add --task, or --column truth=PATH.')
    if not (logged.messages or "input" in values):
        raise UserError('has no "input". Say where it is, as in --column input=question.')
    with at("length"):
        if (length := read_value(values["length"], int) if "length" in values else 0) < ("length" in values):
            raise UserError("must be 1 or more.")
    prompt = values["input"] if "input" in values else "\n\n".join(turn["content"] for turn in logged.messages or ())
    return task.asked(as_text(prompt), values["truth"], length)


def _is_blank(value: Any) -> bool:
    return value is None or not str(value).strip()
