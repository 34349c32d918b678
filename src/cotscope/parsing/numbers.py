"""Numbers as spreadsheets write them into a cell."""

import re
from collections.abc import Callable
from typing import Any

from cotscope.errors import UserError
from cotscope.parsing.values import Kind, shape_of

_ROUNDED = re.compile(r"-?\d(?:[.,]\d+)?E\+\d\d")
_WITH_DECIMAL_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
CURRENCIES = "$€£¥ \u00a0"
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_IN_A_REPLY = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+(?![.,]?\d)")
_WHOLE_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.000)(?![.,]?\d)")


def read_with_decimal_commas(read: Callable[[str, Kind], Any], text: str, kind: Kind) -> Any:
    """A reply's value, where the model has been shown decimal commas. None if it could be two, as 1,250 could."""
    as_written = read(text, kind)
    if shape_of(kind) != "number":
        return as_written
    with_points = _IN_A_REPLY.sub(lambda number: number[0].replace(".", "").replace(",", "."), text)
    if kind is int:
        with_points = _WHOLE_THOUSANDS.sub(lambda number: number[0].replace(".", ""), with_points)
    as_comma = read(with_points, kind)
    if as_written is None:
        return as_comma
    return as_written if as_comma == as_written else None


def check_not_rounded(cell: str) -> None:
    if _ROUNDED.fullmatch(cell.strip()):
        raise UserError(
            f"{cell.strip()} is how a spreadsheet shortens a long number, so its last digits may be lost. "
            "Format the column as text, and enter the number again."
        )


def with_decimal_point(cell: str, decimal_mark: str | None, has_semicolons: bool) -> str:
    """The cell's number as English writes it. Without a `decimal_mark`, semicolons suggest a decimal comma."""
    text = cell.strip()
    if decimal_mark == "point" or not (decimal_mark or has_semicolons):
        return text
    text = text.strip(CURRENCIES)
    if not decimal_mark and _EITHER_WAY.fullmatch(text):
        small, large = text.replace(",", ".").rstrip("0").rstrip("."), re.sub("[.,]", "", text)
        raise UserError(
            f"{text} could be {small} or {large}, since files with semicolons often have a decimal comma. "
            "Write `decimal_mark: comma` or `decimal_mark: point` in the task's file, or save the file with "
            "commas between its cells."
        )
    if _WITH_DECIMAL_COMMA.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    if decimal_mark:
        raise UserError(f"{text} is no number with a decimal comma, which `decimal_mark: comma` says it is.")
    return text
