"""Values and items from the rows of a task's data."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from cotscope.errors import UserError, at
from cotscope.parsing.numbers import check_not_rounded, with_decimal_point
from cotscope.parsing.rows import Row, column_name
from cotscope.parsing.values import Kind, equal_but_for_case, shape_of
from cotscope.tasks.definition import Item
from cotscope.tasks.items import each_once, id_by_content
from cotscope.tasks.loading.inputs import as_text, element_as_text, read_elements, read_value
from cotscope.tasks.loading.task_files import DataKeys
from cotscope.tasks.texts import Split


def value_in(row: Row, column: str, kind: Kind, decimal_mark: str | None = None, split: Split | None = None) -> Any:
    """Without a `kind`, the cell holds a row's elements."""
    if column_name(column) not in row.values:
        raise UserError(f'has no "{column}"; it has {", ".join(row.values)}.')
    with at(column):
        cell = row.values[column_name(column)]
        if cell is None or (isinstance(cell, str) and not cell.strip() and kind is not str):
            raise UserError("is empty.")
        if isinstance(cell, str) and kind and shape_of(kind) == "number":
            check_not_rounded(cell)
            cell = with_decimal_point(cell, decimal_mark, row.has_semicolons)
        return read_elements(cell, split) if kind is None else read_value(cell, kind)


def element_in(row: Row, columns: Iterable[str]) -> str:
    """Where each row is an element: one column's text, or several columns as one record."""
    cells = {}
    for column in columns:
        if column_name(column) not in row.values:
            raise UserError(f'has no "{column}"; it has {", ".join(row.values)}.')
        cells[column] = "" if row.values[column_name(column)] is None else row.values[column_name(column)]
    if not any(str(cell).strip() for cell in cells.values()):
        # A model would give it a label all the same.
        raise UserError("is empty. Fill it in, or take the row out.", at=", ".join(cells))
    try:
        return as_text(cells) if len(cells) > 1 else element_as_text(next(iter(cells.values())), 1)
    except TypeError:
        raise UserError("holds a date or bytes as its element. Save that column as text.") from None


def named_by_content(spec: DataKeys, placed: Iterable[tuple[str, Item]]) -> list[Item]:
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
