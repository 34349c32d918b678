"""A task from data, loaded from its file and the rows beside that."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

from cotscope.errors import UserError, at
from cotscope.params.sections import MAX_LENGTH
from cotscope.parsing.rows import Row, column_name, read_rows
from cotscope.parsing.values import Kind, equal_but_for_case, shape_of
from cotscope.tasks import Fold, Task
from cotscope.tasks.definition import Item
from cotscope.tasks.from_data import DataTask, RowInput
from cotscope.tasks.items import each_once, id_by_content
from cotscope.tasks.loading.described import ANY_KEYS, kind_named
from cotscope.tasks.loading.inputs import fields_in, read_elements, read_value
from cotscope.tasks.loading.numbers import check_not_rounded, with_decimal_point
from cotscope.tasks.loading.task_files import Columns, FileKeys, TaskFile


def load_data_task(spec: TaskFile, folder: Path, with_rows: bool = True) -> DataTask:
    """Without `with_rows`, the data is read only where the kind or the start cannot be known otherwise."""
    columns, start = spec.columns, spec.columns.start
    named = columns.input, columns.truth, columns.states, columns.length, *columns.fields
    with at(spec.data):
        unsure = spec.kind in ("list", "record", "text")
        needed = [column_name(name) for name in named if name]
        rows = read_rows(folder / spec.data, needed) if with_rows or unsure else []
        kind = kind_of_truths(spec, rows, columns.truth)
        in_column = isinstance(start, str) and (
            any(column_name(start) in row.values for row in rows)
            or (spec.kind != "text" and bool(re.match(r"(?!true$|false$)[^\W\d]", start, re.IGNORECASE)))
        )
    with at("columns.start"):
        constant = None if in_column or start is None else read_value(start, kind)
    names = {"input": columns.input} | ({"start": start} if in_column else {})
    task = DataTask(spec.name, kind, spec.prompt, names, constant, spec.field_names)
    task.own_prompt_texts, task.decimal_mark = {"system": spec.system}, spec.decimal_mark
    own_names = names | {"truth": columns.truth, "length": columns.length}
    task.own_column_names = {ours: column_name(name) for ours, name in own_names.items() if name}
    task.take_answer_keys(spec.answer, spec.request, spec.tolerance, spec.case_sensitive)
    placed = []
    for row in rows if with_rows else ():
        with at(spec.data), at(row.place):
            placed.append((row.place, _item(row, task, columns)))
    task.take_rows(named_by_content(spec, placed))
    carry = spec.own_carry()
    return task.with_carry(carry) if carry else task


def named_by_content(spec: FileKeys, placed: Iterable[tuple[str, Item]]) -> list[Item]:
    """Give each row's item its id. Rows that ask the same count once, and are refused if their truths differ."""
    items, seen = [], Counter[str]()
    first_with: dict[str, tuple[str, Any]] = {}
    for place, item in placed:
        content = [item.start, item.input, item.fields] if item.fields else [item.start, item.input]
        item_id = id_by_content(spec.name, content, seen)
        items.append(item._replace(id=item_id))
        first, truth = first_with.setdefault(item_id.rpartition("-")[0], (place, item.truth))
        if truth != item.truth and (spec.case_sensitive or not equal_but_for_case(truth, item.truth)):
            raise UserError(
                f"{first} and {place} ask the same, but have different truths. Correct or remove one. "
                "If another column tells them apart, the model must be sent that too.",
                at=spec.data,
            )
    return each_once(items, spec.data)


def input_columns(task: Task[Any]) -> list[str]:
    """The columns that a file of new inputs to a task must have."""
    if isinstance(task, DataTask):
        return [*map(column_name, task.columns.values()), *task.row_field_names]
    return ["input"]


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
    given = RowInput(elements)
    given.fields = fields_in(row.values, task)
    if columns.length:
        given.length = value_in(row, columns.length, int, task.decimal_mark)
        if given.length < 1:
            raise UserError("must be 1 or more.", at=columns.length)
    item = Item("", given, truth, task.start if start is None else start, fields=given.fields)
    if not columns.states:
        return item
    states = value_in(row, columns.states, list.__class_getitem__(task.kind))
    # Some files begin with the start.
    if len(states) == len(elements) + 1 and states[0] == item.start:
        states = states[1:]
    if len(states) != len(elements) or states[-1] != item.truth:
        raise UserError("must have the state after each element, and end in the truth.", at=columns.states)
    return item._replace(states=states)


def kind_of_truths(spec: FileKeys, rows: list[Row], column: str) -> Kind:
    """What a list or a record holds is taken from the truths."""
    if spec.kind not in ("list", "record"):
        return kind_named(spec.kind)
    truths = []
    for row in rows:
        with at(row.place):
            truths.append(value_in(row, column, list if spec.kind == "list" else dict))
    return kind_named(_name_of(truths))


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
