"""A task from data, loaded from its file and the rows beside that."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any, cast

from cotscope.errors import UserError, at
from cotscope.params.sections import MAX_LENGTH
from cotscope.parsing.rows import Row, column_name, read_rows
from cotscope.parsing.values import Kind
from cotscope.tasks.definition import Item
from cotscope.tasks.each.keys import EachKeys, each_of, true_result
from cotscope.tasks.each.task import EachTask, check_total
from cotscope.tasks.from_data import DataTask, RowInput
from cotscope.tasks.loading.cells import named_by_content, value_in
from cotscope.tasks.loading.described import ANY_KEYS, kind_named
from cotscope.tasks.loading.each_files import check_combines_to_an_answer
from cotscope.tasks.loading.inputs import fields_in, read_value
from cotscope.tasks.loading.task_files import Columns, FileKeys, TaskFile


def load_data_task(spec: TaskFile, folder: Path, with_rows: bool = True) -> DataTask:
    """Without `with_rows`, the data is read only where the kind or the start cannot be known otherwise."""
    columns, start = spec.columns, spec.columns.start
    named = columns.input, columns.truth, columns.states, columns.results, columns.length, *columns.fields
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
    task.split_into = spec.split
    placed = []
    for row in rows if with_rows else ():
        with at(spec.data), at(row.place):
            placed.append((row.place, _item(row, task, columns)))
    if spec.each:
        placed = _take_each(spec, task, placed)
    task.take_rows(named_by_content(spec, placed))
    carry = spec.own_carry()
    return task.with_carry(carry) if carry else task


def _take_each(spec: TaskFile, task: DataTask, placed: list[tuple[str, Item]]) -> list[tuple[str, Item]]:
    """Give the task its `each`. Gives the rows with their true results checked against that."""
    truths = [result for _, item in placed for result in item.results or ()]
    with at("each"):
        each = task.own_each = each_of(cast(EachKeys, spec.each), spec.placeholder_names, truths)
        check_combines_to_an_answer(each, task)
    if not spec.columns.results:
        return placed
    asked, checked = EachTask(task, each), []
    for place, item in placed:
        with at(spec.data), at(place), at(spec.columns.results):
            checked.append((place, item._replace(results=[true_result(each, one) for one in item.results or ()])))
            check_total(asked, checked[-1][1])
    return checked


def input_and_start(row: Row, task: DataTask) -> tuple[Any, Any]:
    """What a row asks. The start is None where the task's own applies."""
    start = value_in(row, task.columns["start"], task.kind, task.decimal_mark) if "start" in task.columns else None
    return value_in(row, task.columns["input"], None, split=task.split_into), start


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
    if columns.results:
        item = item._replace(results=value_in(row, columns.results, list))
        if len(item.results or ()) != len(elements):
            raise UserError(f"must have one result for each of the {len(elements):,} elements.", at=columns.results)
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
