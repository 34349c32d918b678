"""A task's inputs, taken from the cells of a file."""

import re
from pathlib import Path
from typing import Any

from cotscope.core.literals import parse, plain
from cotscope.core.params import MAX_LENGTH
from cotscope.core.values import Kind, NotOfKind, coerce, from_json, shape_of, to_json
from cotscope.errors import UserError, at
from cotscope.study.rows import read_rows
from cotscope.tasks import Task
from cotscope.tasks.items import Item, name_items


def read_items(path: Path, task: Task[Any]) -> list[Item]:
    """A `truth` column is optional, and is checked against the task."""
    inputs = []
    for row in read_rows(path, ["input"]):
        with at(row.place):
            inputs.append(given := read_input(row.values["input"], task))
            check_truth(row.values.get("truth"), task, given)
    return name_items(task, inputs)


def check_truth(stated: Any, task: Task[Any], given: Any) -> None:
    if stated is not None and str(stated).strip():
        with at("truth"):
            if _value(stated, task.kind) != (truth := task.truth(given)):
                raise UserError(f"is {stated}, but {task.name} gives {to_json(truth)}. Mend one of them.")


def read_input(cell: Any, task: Task[Any], solvable: bool = True) -> Any:
    """With `solvable`, the task must also be able to work out its truth."""
    with at("input"):
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            raise UserError("is empty.")
        given = _value(cell, task.input_kind)
        try:
            if not 1 <= (length := task.length(given)) <= MAX_LENGTH:
                raise UserError(f"has length {length:,}, but must have 1 to {MAX_LENGTH:,}.")
            task.validate(given)
            if solvable:
                task.truth(given)
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"does not fit {task.name}: {error}.") from None
    return given


def _value(cell: Any, kind: Kind) -> Any:
    try:
        if isinstance(cell, str):
            cell = _literal(cell.strip(), shape_of(kind))
        return coerce(cell, kind)
    except NotOfKind as error:
        hint = ' Write it as JSON, such as ["a", "b"] or [12, 34].' if shape_of(kind) == "list" else ""
        raise UserError(f"{error}.{hint}") from None


def _literal(text: str, shape: str) -> Any:
    try:
        data = from_json(text)
        if shape != "text" or isinstance(data, str):
            return data
    except (ValueError, RecursionError):
        pass
    if shape not in ("list", "record"):
        return text
    text = plain(text)
    if not text.startswith(("[", "(", "{")):
        if re.search(r"\d,\d", text):
            raise NotOfKind(f"in {text[:40]!r} a comma could part numbers or digits")
        text = f"[{text}]"
    data, end = parse(text)
    if text[end:].strip():
        raise NotOfKind(f"{text[end:][:40]!r} follows the value")
    return data
