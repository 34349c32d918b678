"""Numbers as spreadsheets write them into a cell."""

import re

from cotscope.errors import UserError

_ROUNDED = re.compile(r"-?\d(?:[.,]\d+)?E\+\d\d")
_WITH_DECIMAL_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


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
    if not decimal_mark and _EITHER_WAY.fullmatch(text):
        small, large = text.replace(",", ".").rstrip("0").rstrip("."), re.sub("[.,]", "", text)
        raise UserError(
            f"{text} could be {small} or {large}, since files with semicolons often have a decimal comma. "
            "Write `decimal_mark: comma` or `decimal_mark: point` in the task's file."
        )
    if _WITH_DECIMAL_COMMA.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    if decimal_mark:
        raise UserError(f"{text} is no number with a decimal comma, which `decimal_mark: comma` says it is.")
    return text
