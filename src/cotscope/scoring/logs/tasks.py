"""Which task a recorded reply is to, and what its input is."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, cast

from cotscope.errors import UserError, at, unknown
from cotscope.kinds import kind_of
from cotscope.kinds.logged import Asked, LoggedTask
from cotscope.parsing.numbers import CURRENCIES, read_with_decimal_commas, with_decimal_point
from cotscope.parsing.rows import is_blank
from cotscope.parsing.spreadsheets import error_in_words, is_error
from cotscope.parsing.values import Kind
from cotscope.scoring.logs.logged import Logged
from cotscope.tasks import BUILT_IN, Task, built_in
from cotscope.tasks.answer_format import AnswerFormat
from cotscope.tasks.loading.inputs import as_text, read_stated, read_value

# A column such as prompt_tokens names what its lengths count.
_PLURAL = re.compile(r"([A-Za-z][a-z]+[^\Wsiu_])s\Z")
_FIGURE = re.compile(r"[-+]?\d[\d.,]*")
_NUMBER = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?")
# A missing value, or a number as a spreadsheet's locale or format writes it.
_ALMOST_A_NUMBER = re.compile(
    r"nan|n/?a|null|[-?]|-?inf|\([\d.,]+\)|[\d.,]+-|-?\d+(?:[\s.']\d{3})*(?:,\d+)?|-?\d(?:\.\d+)?E\+\d\d", re.IGNORECASE
)


class RecordedTasks:
    """Finds the task of each row of a log.

    Rows without a `task` are to the one task that is `named`, or else are graded against their own `truth`.
    """

    def __init__(
        self,
        log: Sequence[Logged],
        named: Mapping[str, Task[Any]],
        answer: AnswerFormat | None,
        length_column: str = "",
    ) -> None:
        self._named, self._answer, self._log = named, answer, log
        plural = _PLURAL.search(length_column)
        self._unit = plural[1].lower() if plural else "unit"
        self._tasks: dict[str, Task[Any]] = {}
        self._first_with: dict[str, tuple[Asked, str]] = {}
        self._has_decimal_commas = False
        only = next(iter(named.values())) if len(named) == 1 else None
        for logged in log:
            with at(logged.place):
                self._take_cells(logged, only)
        if not named:
            _refuse_almost_numbers(log)

    def _take_cells(self, logged: Logged, task: Task[Any] | None) -> None:
        """Read a row's truth and start as `solve` does: refuse a spreadsheet's error, and allow a decimal comma."""
        own = task.own_column_names if task else {}
        mark = getattr(task, "decimal_mark", None)
        for name in dict.fromkeys(filter(None, ["truth", own.get("truth"), own.get("start")])):
            cell = logged.values.get(name)
            with at(name):
                if is_error(cell):
                    raise UserError(error_in_words(cell))
                if isinstance(cell, str) and _FIGURE.fullmatch(cell.strip(CURRENCIES)):
                    logged.values[name] = with_decimal_point(cell, mark, logged.has_semicolons)
                    self._has_decimal_commas |= not mark and logged.values[name].strip(CURRENCIES) != cell.strip(
                        CURRENCIES
                    )

    def of(self, logged: Logged) -> tuple[Task[Any], Any]:
        """A row's task and its input."""
        name = str(logged.values.get("task") or "").strip()
        if not name and len(self._named) > 1:
            raise UserError('has no "task" to say which of the tasks it is to.')
        if name not in self._named and name.lower() in BUILT_IN:
            name = name.lower()
        name = name or next(iter(self._named), "")
        if name not in self._tasks:
            self._tasks[name] = self._with_its_reader(self._find(name))
        task = self._tasks[name]
        if not name:
            return task, self._with_one_truth(_asked(cast(LoggedTask, task), logged), logged.place)
        kind_of(task).check_given_inputs()
        values = logged.values
        values = {ours: values[name] for ours, name in task.own_column_names.items() if name in values} | values
        if "input" not in values:
            raise UserError('has no "input". Say where it is, as in --column input=metadata.letters.')
        return task, read_stated(values, task)

    def _with_one_truth(self, given: Asked, place: str) -> Asked:
        first, its_place = self._first_with.setdefault(given, (given, place))
        if first.truths != given.truths:
            raise UserError(
                f"has the input of {its_place}, but another truth, and replies to one input count as one item. "
                "Name a column that tells the items apart, as in --column input=id."
            )
        return given

    def _with_its_reader(self, task: Task[Any]) -> Task[Any]:
        """`--answer` goes first, then what the log's own filter found, and then the task's reader."""
        extracted = {one.values["response"]: one.extracted for one in self._log if one.extracted is not None}

        def filtered(text: str, kind: Kind) -> Any:
            ours, theirs = task.result_in(text, kind), extracted.get(text)
            # Without a filter, lm-eval takes the whole reply.
            if not (theirs and theirs.strip()) or (ours is not None and theirs.strip() == text.strip()):
                return ours
            with suppress(UserError):
                return read_value(theirs.strip().removesuffix("."), kind)
            return ours

        if not (self._answer or extracted or self._has_decimal_commas):
            return task
        changed, read = copy(task), self._answer.read if self._answer else filtered
        vars(changed)["result_in"] = partial(read_with_decimal_commas, read) if self._has_decimal_commas else read
        return changed

    def _find(self, name: str) -> Task[Any]:
        if not name:
            targets = [one.values["truth"] for one in self._log if not is_blank(one.values.get("truth"))]
            targets += [target for one in self._log for target in one.targets]
            return LoggedTask(str(self._log[0].values.get("suite") or "task"), targets, self._unit)
        if name not in self._named and name not in BUILT_IN:
            known = [*self._named, *BUILT_IN]
            raise UserError(f"{unknown('task', name, known)} For a task of your own, add --task FILE.")
        return self._named.get(name) or built_in(name)


def _refuse_almost_numbers(log: Sequence[Logged]) -> None:
    """Among truths that are numbers, one such as "(3)" or "NaN" would be compared as text, and no reply would match."""
    own = [one for one in log if not (one.values.get("task") or is_blank(one.values.get("truth")))]
    places = {str(one.values["truth"]).strip(): one.place for one in own}
    odd = [truth for truth in places if not _NUMBER.fullmatch(truth)]
    if 0 < len(odd) < len(places) and all(map(_ALMOST_A_NUMBER.fullmatch, odd)):
        raise UserError(
            f"truth: {odd[0]!r} cannot be read as a number, as others are. Write it as in -1234.5, or remove its row.",
            at=places[odd[0]],
        )


def _asked(task: LoggedTask, logged: Logged) -> Any:
    values = logged.values
    if is_blank(values.get("truth")):
        raise UserError('has no "task" and no "truth" to grade against. Add --task, or --column truth=PATH.')
    if not (logged.messages or "input" in values):
        raise UserError('has no "input". Say where it is, as in --column input=question.')
    with at("length"):
        length = read_value(values["length"], int) if "length" in values else 0
        if "length" in values and length < 0:
            raise UserError("must not be negative.")
    prompt = values.get("input", logged.unit or "\n\n".join(turn["content"] for turn in logged.messages or ()))
    # `--column truth=…` overrides the log's own targets.
    targets = logged.targets if values["truth"] in logged.targets else [values["truth"]]
    return task.asked(as_text(prompt), targets, length)
