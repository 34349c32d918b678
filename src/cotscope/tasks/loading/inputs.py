"""A task's inputs, taken from the cells of a file."""

import re
from collections.abc import Mapping
from decimal import Decimal
from math import isnan
from pathlib import Path
from random import Random
from typing import Any, cast, get_args

from cotscope.errors import UserError, at
from cotscope.params.sections import MAX_LENGTH
from cotscope.parsing.literals import parse, plain
from cotscope.parsing.numbers import check_not_rounded, with_decimal_point
from cotscope.parsing.rows import read_rows
from cotscope.parsing.values import Kind, NotOfKind, check_depth, coerce, from_json, shape_of, to_json
from cotscope.tasks import Task
from cotscope.tasks.conversations import Conversation
from cotscope.tasks.definition import Item
from cotscope.tasks.from_data import DataTask, RowInput
from cotscope.tasks.items import each_once, name_items
from cotscope.tasks.texts import Piece, Split, pieces_of

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_ELEMENT = rf"{_QUOTED}|[-+]?\d+(?:\.\d*)?"
# A line that begins with a tag, as "[09:00] We pay" does, is no list.
_BRACKETED_WORDS = re.compile(r"""\[[^\[\]"']*\]\s*+[^,\]]""")
_ARRAY = re.compile(rf"\[\s*(?:{_ELEMENT})(?:\s+(?:{_ELEMENT}))+\s*\]")


def read_items(path: Path, task: Task[Any]) -> list[Item]:
    """A `truth` column is optional, and is checked against the task."""
    inputs = []
    for row in read_rows(path, ["input"]):
        with at(row.place):
            inputs.append(read_stated(row.values, task))
    items = name_items(task, inputs)
    # Where a task has one instance of each size, a repeated row asks for one more sample.
    return items if task.has_one_instance else each_once(items, path.name)


def read_stated(values: Mapping[str, Any], task: Task[Any]) -> Any:
    """The input of a row. If the row states a truth as well, that must be the task's."""
    given, stated = read_input(values["input"], task), values.get("truth")
    if task.own_column_names:
        given = RowInput(given)
        given.fields = fields_in(values, task) if values.keys() >= set(task.row_field_names) else None
        with at("truth"):
            given.truth = read_value(stated, task.kind) if stated is not None and str(stated).strip() else None
        with at("length"):
            given.length = read_value(values["length"], int) if values.get("length") else None
        given.start = _stated_start(values, cast(DataTask, task))
    truth = task.item_of("", given).truth
    if stated is not None and str(stated).strip():
        with at("truth"):
            if read_value(stated, task.kind) != truth:
                raise UserError(f"is {stated}, but {task.name} gives {to_json(truth)}. Mend one of them.")
    return given


def _stated_start(values: Mapping[str, Any], task: DataTask) -> Any:
    column = task.own_column_names.get("start", "")
    cell = values.get(column) if column else None
    if cell is None or not str(cell).strip():
        return None
    with at(column):
        if isinstance(cell, str) and shape_of(task.kind) == "number":
            cell = with_decimal_point(cell, task.decimal_mark, has_semicolons=False)
        return read_value(cell, task.kind)


def fields_in(values: Mapping[str, Any], task: Task[Any]) -> dict[str, str] | None:
    """The fields that the task's prompts name, each as the text that the row holds."""
    fields = {}
    for name in task.row_field_names:
        if name not in values:
            raise UserError(f'has no "{name}", which the prompt of {task.name} names.')
        value = values[name]
        is_missing = value is None or (isinstance(value, float) and isnan(value))
        try:
            fields[name] = "" if is_missing else as_text(value)
        except TypeError:
            # Parquet has dates.
            fields[name] = str(value)
    return fields or None


def read_input(cell: Any, task: Task[Any], solvable: bool = True) -> Any:
    """An input of the task, from a cell or a Python value. With `solvable`, the task must find its truth as well."""
    with at("input"):
        if isinstance(task, Conversation):
            raise UserError(f"{task.name} is a conversation. Transcripts are read through a task file, and asked anew.")
        if task.in_own_words:
            return read_elements(cell, task.split_into)
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            raise UserError("is empty.")
        given = read_value(cell, task.input_kind)
        _check_parted(cell, given, task)
        try:
            length = task.length(given)
            longest = task.longest_length or MAX_LENGTH
            if not 1 <= length <= longest:
                raise UserError(f"has length {length:,}, but must have 1 to {longest:,}.")
            task.validate(given)
            if solvable:
                task.truth(given)
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"does not fit {task.name}: {error}.") from None
    return given


def read_value(cell: Any, kind: Kind) -> Any:
    try:
        if isinstance(cell, str):
            check_not_rounded(cell)
            cell = _literal(cell.strip(), kind)
        return coerce(cell, kind)
    except NotOfKind as error:
        hint = ' Write it as JSON, such as ["a", "b"] or [12, 34].' if shape_of(kind) == "list" else ""
        raise UserError(f"{error}.{hint}") from None


def read_elements(cell: Any, split: Split | None) -> list[str]:
    """For a task from data: a list of anything, or a text that is cut into elements."""
    if isinstance(cell, str):
        check_not_rounded(cell)
        if not re.fullmatch(r"\[.*\]", cell.strip(), re.DOTALL) or _BRACKETED_WORDS.match(cell.strip()):
            return pieces_of(cell, split)
        cell = read_value(cell, list)
    if not isinstance(cell, list):
        raise UserError("must be a list, or a text with one element a line.")
    return [element_as_text(element, number) for number, element in enumerate(cell, 1)]


def element_as_text(element: Any, number: int) -> str:
    if element is None or (isinstance(element, float | Decimal) and isnan(element)):
        spelling = "null" if element is None else "NaN"
        raise UserError(
            f"element {number:,} is {spelling}, which stands for a missing value. Fill it in or take it out."
        )
    return as_text(element)


def as_text(element: Any) -> str:
    if isinstance(element, str):
        return element if isinstance(element, Piece) else str(element)
    return to_json(element)


def _check_parted(cell: Any, given: Any, task: Task[Any]) -> None:
    """Words with no comma and no quotes between them may be one element or several."""
    if not (isinstance(cell, str) and isinstance(given, list) and len(given) == 1 and isinstance(given[0], str)):
        return
    if re.match(r"""\s*[\[(]\s*["'‘“]""", cell) or (words := len(given[0].split())) == 1:
        return
    if words > max(len(str(element).split()) for element in task.instance(Random(0), 50)):
        raise UserError(
            f"{given[0][:40]!r} has no commas, so it would be one element. Put commas between the elements."
        )


def _with_commas(text: str) -> str:
    """pandas writes an array to CSV with spaces alone between its elements: ['a' 'b'], or [1 2]."""
    if not _ARRAY.fullmatch(text):
        return text
    if re.fullmatch(r"\[-?\d{1,3}(?: \d{3})+\]", text) or re.search(r"\d 0\d\d\b", text):
        raise NotOfKind(f"in {text[:40]!r} a space could part numbers or digits")
    return f"[{', '.join(re.findall(_ELEMENT, text))}]"


def _check_numbers(text: str, kind: Kind) -> None:
    """A list can be valid JSON and still not what was meant: [1,500, 2,500], or [1.000, 2.000] for whole numbers."""
    bare, whole = re.sub(_QUOTED, "", text), get_args(kind)[:1] == (int,)
    tight = r"\d,\d{3}(?!\d)" if whole else r"\d,\d"
    if re.search(r"\d,0\d\d(?!\d)", bare) or (re.search(tight, bare) and re.search(r"\d[,;]\s", bare)):
        raise NotOfKind(f"in {text[:40]!r} a comma could part numbers or digits")
    if whole and re.search(r"\d\.\d{3}(?!\d)", bare):
        raise NotOfKind(f"in {text[:40]!r} a point could mark thousands or decimals")


def _literal(text: str, kind: Kind) -> Any:
    shape = shape_of(kind)
    if shape == "list":
        text = _with_commas(text)
        _check_numbers(text, kind)
    try:
        data = check_depth(from_json(text))
        if shape != "text" or isinstance(data, str):
            return data
    except NotOfKind:
        raise
    except (ValueError, RecursionError):
        pass
    if shape not in ("list", "record"):
        return text
    text = plain(text)
    if not text.startswith(("[", "(", "{")):
        if re.search(r"\d,\d", text):
            raise NotOfKind(f"in {text[:40]!r} a comma could part numbers or digits")
        text = f"[{text}]"
    bare = re.sub(_QUOTED, "", text)
    if shape == "list" and re.search(r"\d,\d\d", bare) and re.search(r"[^\W\d] ", bare):
        raise NotOfKind(f"in {text[:40]!r} a comma could part elements or digits")
    data, end = parse(text)
    if text[end:].strip():
        raise NotOfKind(f"{text[end:][:40]!r} follows the value")
    return data
