"""The cells of a workbook, and what spreadsheets put into a table besides its data."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from cotscope.errors import UserError
from cotscope.extras import full_package

_ERROR = re.compile(
    r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|ERROR!|WERT!|NV|BEZUG!)|Err:\d{3}|#{4,}"
)
_TOTALS = re.compile(r"(?:(?:grand|sub)[ -]?)?(?:totals?|sum|summe|gesamt|somme|average|mean)\W{0,2}", re.IGNORECASE)
_FIGURE = re.compile(r"[-+($€£ ]*+\d[\d., ]*+[%€) ]*+")
# A spreadsheet keeps this many digits of a number.
_DIGITS = 15


def sheets_of(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """The name of each sheet, and its rows with every cell as a CSV file would hold it."""
    with full_package("a workbook"):
        from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield name, [list(map(_as_text, row)) for row in rows]
    except CalamineError as error:
        raise UserError(f"cannot be read as a workbook ({error}). Save it as xlsx, CSV or JSON Lines.") from None


def _as_text(cell: Any) -> str:
    if isinstance(cell, time | datetime) and not cell.second:
        return str(cell).removesuffix(":00")
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= 10**_DIGITS:
        # Its last digits are lost, and this is the form in which such a number is refused.
        return f"{cell:.{_DIGITS - 1}E}"
    return format(Decimal(f"{cell:.{_DIGITS}g}"), "f")


def is_error(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_ERROR.fullmatch(cell.strip()))


def error_in_words(cell: Any) -> str:
    return f"{cell.strip()} is a spreadsheet's error, and no value. Mend that cell, or remove its row."


def is_totals(cells: Sequence[str]) -> bool:
    """Whether a row has a label such as "Total", some figures, and nothing else."""
    label, *rest = (cell.strip() for cell in cells if cell.strip())
    return bool(rest and _TOTALS.fullmatch(label)) and all(map(_FIGURE.fullmatch, rest))
