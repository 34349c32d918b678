"""A task from data as its two files have it: a YAML file that describes it, and the rows beside that."""

import re
from collections import Counter
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from cotscope.core.fields import Section, Slug, validate
from cotscope.core.params import MAX_LENGTH
from cotscope.core.rows import Row as FileRow
from cotscope.core.rows import column_name, read_rows
from cotscope.core.values import Kind, to_json
from cotscope.core.yaml_files import read_yaml
from cotscope.errors import UserError, at
from cotscope.tasks import BUILT_IN
from cotscope.tasks.from_data import AnswerFormat, DataTask, Event, Row
from cotscope.tasks.items import Item
from cotscope.tasks.loading.described import kind_named
from cotscope.tasks.loading.inputs import read_elements, read_value
from cotscope.tasks.prompts.wording import check_placeholders, placeholders

SUFFIXES = (".yaml", ".yml")


class Columns(Section):
    input: str = "input"
    truth: str = "truth"
    start: Any = None
    states: str | None = None


class TaskFile(Section):
    name: Slug
    data: str
    columns: Columns = Columns()
    kind: Literal["int", "decimal", "bool", "text", "list", "record"]
    prompt: str
    system: str = ""
    answer: AnswerFormat = AnswerFormat.model_validate({})


def read_task_file(path: Path) -> TaskFile:
    if not path.is_file():
        raise UserError("there is no such file.")
    spec = validate(TaskFile, read_yaml(path))
    if spec.name in (*BUILT_IN, "default"):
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
    task.system, seen = spec.system, Counter[str]()
    for row in rows if with_rows else ():
        with at(spec.data), at(row.place):
            given = _row(row, task, columns)
        digest = sha256(to_json([given.start, list(map(str, given))]).encode()).hexdigest()[:12]
        task.rows.append(Item(f"{task.name}-{digest}-{seen[digest]}", given, given.truth))
        seen[digest] += 1
    return task


def value_in(row: FileRow, column: str, kind: Kind) -> Any:
    if column_name(column) not in row.values:
        raise UserError(f'has no "{column}"; it has {", ".join(row.values)}.')
    with at(column):
        cell = row.values[column_name(column)]
        if cell is None or (isinstance(cell, str) and not cell.strip() and kind is not str):
            raise UserError("is empty.")
        return read_elements(cell) if kind is None else read_value(cell, kind)


def _row(row: FileRow, task: DataTask, columns: Columns) -> Row:
    given = Row(events := list(map(Event, value_in(row, columns.input, None))))
    if not 1 <= len(given) <= MAX_LENGTH:
        raise UserError(f"has {len(given):,} elements, but must have 1 to {MAX_LENGTH:,}.", at=columns.input)
    given.truth = value_in(row, columns.truth, task.kind)
    given.start = value_in(row, task.columns["start"], task.kind) if "start" in task.columns else task.start
    if columns.states:
        states = value_in(row, columns.states, list.__class_getitem__(task.kind))
        # Some files begin with the start.
        states = states[1:] if len(states) == len(given) + 1 and states[0] == given.start else states
        if len(states) != len(given) or states[-1] != given.truth:
            raise UserError("must have the state after each element, and end in the truth.", at=columns.states)
        for event, before, after in zip(events, [given.start, *states], states, strict=False):
            event.states = before, after
    return given


def _kind_name(spec: TaskFile, rows: list[FileRow]) -> Any:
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
        return {name: _name_of([value[name] for value in values if name in value]) for name in values[0]}
    types = set(map(type, values))
    return "bool" if types == {bool} else "decimal" if types and types <= {int, float, Decimal} else "text"
