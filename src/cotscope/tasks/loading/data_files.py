"""A task from data as its two files have it: a YAML file that describes it, and the rows beside that."""

import re
from collections import Counter
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from cotscope.core.fields import Section, Slug, validate
from cotscope.core.params import MAX_LENGTH
from cotscope.core.rows import Row, column_name, read_rows
from cotscope.core.values import Kind, shape_of, to_json
from cotscope.core.yaml_files import read_yaml
from cotscope.errors import UserError, at, note
from cotscope.tasks import RESERVED, Fold, Task
from cotscope.tasks.answer_format import AnswerFormat
from cotscope.tasks.definition import Item
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.loading.described import ANY_KEYS, kind_named
from cotscope.tasks.loading.inputs import read_elements, read_value
from cotscope.tasks.loading.numbers import check_not_rounded, with_decimal_point
from cotscope.tasks.prompts.wording import check_placeholders, placeholders

SUFFIXES = (".yaml", ".yml")


class Columns(Section):
    """The columns of the data that a task reads. `start` may also be a constant."""

    input: str = "input"
    truth: str = "truth"
    start: Any = None
    states: str | None = None


class TaskFile(Section):
    """A task's YAML file."""

    name: Slug
    data: str
    columns: Columns = Columns()
    kind: Literal["int", "decimal", "bool", "text", "list", "record"]
    prompt: str
    system: str = ""
    decimal_mark: Literal["point", "comma"] | None = None
    answer: AnswerFormat = AnswerFormat.model_validate({})


def read_task_file(path: Path) -> TaskFile:
    if not path.is_file():
        raise UserError("there is no such file.")
    spec = validate(TaskFile, read_yaml(path))
    if spec.name in (*RESERVED, "default"):
        raise UserError(f'"{spec.name}" is the name of a built-in task. Choose another.', at="name")
    with at("prompt"):
        check_placeholders(spec.prompt, ("list", "start"))
        used = placeholders(spec.prompt)
        if "list" not in used:
            raise UserError("must hold {{ list }}, or the model would not see the input.")
        if "start" in used and spec.columns.start is None:
            raise UserError("holds {{ start }}, but `columns` has no start. Name its column, or give a constant.")
        if "start" not in used and spec.columns.start is not None:
            raise UserError(
                "must hold {{ start }}, or the model would see neither the start nor what a chunk hands on."
            )
    return spec


def load_data_task(path: Path, with_rows: bool = True) -> DataTask:
    """Without `with_rows`, the data is read only where the kind or the start cannot be known otherwise."""
    spec = read_task_file(path)
    columns, start = spec.columns, spec.columns.start
    needed = [column_name(name) for name in (columns.input, columns.truth, columns.states) if name]
    with at(spec.data):
        unsure = spec.kind in ("list", "record", "text")
        rows = read_rows(path.parent / spec.data, needed) if with_rows or unsure else []
        kind = kind_named(_kind_name(spec, rows))
        in_column = isinstance(start, str) and (
            any(column_name(start) in row.values for row in rows)
            or (spec.kind != "text" and bool(re.match(r"(?!true$|false$)[^\W\d]", start, re.IGNORECASE)))
        )
    with at("columns.start"):
        constant = None if in_column or start is None else read_value(start, kind)
    names = {"input": columns.input} | ({"start": start} if in_column else {})
    task = DataTask(spec.name, kind, spec.prompt, spec.answer, names, constant)
    task.system, task.decimal_mark = spec.system, spec.decimal_mark
    items, seen = [], Counter[str]()
    first_with: dict[str, tuple[str, Any]] = {}
    for row in rows if with_rows else ():
        with at(spec.data), at(row.place):
            item = _item(row, task, columns)
        # The id follows the content, so that adding or moving a row changes no other item.
        digest = sha256(to_json([item.start, item.input]).encode()).hexdigest()[:12]
        items.append(item._replace(id=f"{task.name}-{digest}-{seen[digest]}"))
        seen[digest] += 1
        place, truth = first_with.setdefault(digest, (row.place, item.truth))
        if truth != item.truth:
            note(f"warning: {spec.data}: {place} and {row.place} ask the same, but have different truths.")
    task.take_rows(items)
    return task


def input_columns(task: Task[Any]) -> list[str]:
    """The columns that a file of new inputs to a task must have."""
    return [column_name(name) for name in task.columns.values()] if isinstance(task, DataTask) else ["input"]


def input_and_start(row: Row, task: Task[Any]) -> tuple[Any, Any]:
    """What a row of such a file asks. The start is None where the task's own applies."""
    if isinstance(task, DataTask):
        start = value_in(row, task.columns["start"], task.kind, task.decimal_mark) if "start" in task.columns else None
        return value_in(row, task.columns["input"], None), start
    given = value_in(row, "input", task.input_kind)
    if isinstance(task, Fold) and row.values.get("start") not in (None, ""):
        return given, value_in(row, "start", task.state_kind)
    return given, None


def value_in(row: Row, column: str, kind: Kind, decimal_mark: str | None = None) -> Any:
    if column_name(column) not in row.values:
        raise UserError(f'has no "{column}"; it has {", ".join(row.values)}.')
    with at(column):
        cell = row.values[column_name(column)]
        if cell is None or (isinstance(cell, str) and not cell.strip() and kind is not str):
            raise UserError("is empty.")
        if isinstance(cell, str) and kind and shape_of(kind) == "number":
            check_not_rounded(cell)
            cell = with_decimal_point(cell, decimal_mark, row.has_semicolons)
        return read_elements(cell) if kind is None else read_value(cell, kind)


def _item(row: Row, task: DataTask, columns: Columns) -> Item:
    truth = value_in(row, columns.truth, task.kind, task.decimal_mark)
    elements, start = input_and_start(row, task)
    if not 1 <= len(elements) <= MAX_LENGTH:
        raise UserError(f"has {len(elements):,} elements, but must have 1 to {MAX_LENGTH:,}.", at=columns.input)
    item = Item("", elements, truth, task.start if start is None else start)
    if not columns.states:
        return item
    states = value_in(row, columns.states, list.__class_getitem__(task.kind))
    # Some files begin with the start.
    if len(states) == len(elements) + 1 and states[0] == item.start:
        states = states[1:]
    if len(states) != len(elements) or states[-1] != item.truth:
        raise UserError("must have the state after each element, and end in the truth.", at=columns.states)
    return item._replace(states=states)


def _kind_name(spec: TaskFile, rows: list[Row]) -> Any:
    """What a list or a record holds is taken from the truths."""
    if spec.kind not in ("list", "record"):
        return spec.kind
    truths = []
    for row in rows:
        with at(row.place):
            truths.append(value_in(row, spec.columns.truth, list if spec.kind == "list" else dict))
    return _name_of(truths)


def _name_of(values: list[Any]) -> Any:
    if values and all(isinstance(value, list) for value in values):
        return [_name_of([member for value in values for member in value])]
    if values and all(isinstance(value, dict) for value in values):
        if any(value.keys() != values[0].keys() for value in values) and not _differ_in_case_alone(values):
            return [ANY_KEYS, _name_of([member for value in values for member in value.values()])]
        return {name: _name_of([value[name] for value in values if name in value]) for name in values[0]}
    types = set(map(type, values))
    return "bool" if types == {bool} else "decimal" if types and types <= {int, float, Decimal} else "text"


def _differ_in_case_alone(records: list[dict[str, Any]]) -> bool:
    return len({frozenset(map(column_name, record)) for record in records}) == 1
