"""Rows of a CSV, JSON, JSON Lines, parquet or xlsx file, as people save them. No row with content is dropped."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from json import JSONDecodeError
from pathlib import Path
from typing import Any, NamedTuple

from cotscope.errors import UserError, note
from cotscope.params.sections import MAX_ITEMS
from cotscope.parsing.spreadsheets import error_in_words, is_error, is_totals, sheets_of
from cotscope.parsing.values import JSON, MAX_DEPTH, check_depth

MAX_BYTES = 1_000_000_000
_HEADER_WITHIN = 20
_VALUE = re.compile(r"[^\s\ufeff]")
_DELIMITERS = ",;\t|"
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Row(NamedTuple):
    """One row of a file."""

    place: str
    values: dict[str, Any]
    names: dict[str, str]
    """The columns as the file spells them. One without a name is `column_N` in `values`, and empty here."""
    has_semicolons: bool = False
    """Spreadsheets part cells so where the comma is the decimal mark."""


def read_rows(path: Path, required: Sequence[str], prose: str | None = None, unless: Sequence[str] = ()) -> list[Row]:
    """Column names are compared without letter case or surrounding space. `prose` is a column of free text.

    A row that has one of the columns `unless` need not have the required ones.
    """
    if not path.is_file():
        raise UserError("there is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"is over {MAX_BYTES:,} bytes; split it.")
    rows = []
    for row in _rows(path, required, prose):
        if all(is_blank(value) for name, value in row.values.items() if row.names[name]):
            continue
        missing = [name for name in required if name not in row.values]
        if missing and row.values.keys().isdisjoint(unless):
            raise UserError(f'{row.place}: has no "{missing[0]}"; it has {", ".join(row.values)}.')
        for name in required:
            if name != prose and is_error(cell := row.values.get(name)):
                raise UserError(f"{row.place}: {row.names[name]}: {error_in_words(cell)}")
        rows.append(row)
        _check_count(len(rows))
    if not rows:
        raise UserError("has no rows.")
    return rows


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _check_count(rows: int) -> None:
    """Each format is counted before its rows are made, which would take gigabytes."""
    if rows > MAX_ITEMS:
        raise UserError(f"has over {MAX_ITEMS:,} rows; split it.")


def _rows(path: Path, required: Sequence[str], prose: str | None) -> Iterator[Row]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1" or path.suffix.lower() == ".parquet":
        return _parquet(path)
    if magic in _WORKBOOKS:
        return _workbook(path, required)
    text = _decode(path)
    is_json = path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json"))
    return _json(text, required) if is_json or text.lstrip().startswith("{") else _csv(text, required, prose)


def _decode(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1) if path.suffix.lower() == ".gz" else file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"cannot be read as gzip: {error}.") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"unpacks to over {MAX_BYTES:,} bytes; split it.")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line}: is not UTF-8. Save the file as UTF-8.") from None


def column_name(column: object) -> str:
    return re.sub(r"[\s-]+", "_", str(column).strip().lower())


def _row(place: str, pairs: Iterable[tuple[object, Any]]) -> Row:
    values: dict[str, Any] = {}
    names: dict[str, str] = {}
    for number, (column, value) in enumerate(pairs, 1):
        name = column_name(column) or ("" if is_blank(value) else f"column_{number}")
        if name in values:
            raise UserError(f'{place}: has "{name}" twice; keep one.')
        if name:
            values[name], names[name] = value, str(column).strip()
    return Row(place, values, names)


def _parquet(path: Path) -> Iterator[Row]:
    # The solver must start at once, and seldom needs this.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        _check_count(file.metadata.num_rows)
        records = (record for batch in file.iter_batches(4096) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            yield _row(f"row {number}", record.items())
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"cannot be read as parquet: {error}") from None


def _workbook(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """The rows of the one sheet that has the required columns."""
    found = {}
    for name, rows in sheets_of(path):
        headers = (number for number, cells in enumerate(rows[:_HEADER_WITHIN]) if _is_header(cells, required))
        if (header := next(headers, None)) is not None:
            found[name] = header, rows
    if len(found) != 1:
        which = f"its sheets {' and '.join(found)} each have" if found else "none of its sheets has"
        raise UserError(f"{which} a header that names {', '.join(required)}. Keep the rows on one sheet.")
    ((header, rows),) = found.values()
    for number, cells in enumerate(rows[header + 1 :], header + 2):
        if _holds_data(f"row {number}", cells, rows[header]):
            yield _row(f"row {number}", zip(rows[header], cells, strict=False))


def _is_header(cells: Sequence[str], required: Sequence[str]) -> bool:
    return set(required) <= set(map(column_name, cells))


def _holds_data(place: str, cells: Sequence[str], header: Sequence[str]) -> bool:
    """False for a row of a table that is empty, or that repeats the header."""
    if not "".join(cells).strip() or list(map(column_name, cells)) == list(map(column_name, header)):
        return False
    if is_totals(cells):
        raise UserError(f"{place}: holds only a label and figures, so it seems to be a row of totals. Remove it.")
    return True


def _json(text: str, required: Sequence[str]) -> Iterator[Row]:
    """One value after another, each an object or an array of them: so JSON Lines, and JSON with any indentation."""
    text, end, line = text.replace("\r\n", "\n").replace("\r", "\n"), 0, 1
    _check_count(text.count("\n{") + text.startswith("{"))
    while found := _VALUE.search(text, end):
        start = found.start()
        line += text.count("\n", end, start)
        try:
            value, end = JSON.raw_decode(text, start)
            if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH:
                check_depth(value)
        except JSONDecodeError as error:
            # In JSON Lines the parser may run on into the next line before it fails.
            at = error.lineno if text[start] == "[" or text.startswith("{\n", start) else line
            raise UserError(f"line {at}: is not JSON ({error.msg}).") from None
        except (ValueError, RecursionError):
            raise UserError(f"line {line}: holds a number that is too large, or is nested too deeply.") from None
        if isinstance(value, dict) and not _VALUE.search(text, end) and not _VALUE.search(text, 0, start):
            value = _unwrapped(value, required)
        for number, record in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"row {number}" if isinstance(value, list) and line == 1 else f"line {line}"
            if not isinstance(record, dict):
                raise UserError(f'{place}: must hold one object, such as {{"input": [1, 2]}}.')
            yield _row(place, record.items())
        line += text.count("\n", start, end)


def _unwrapped(whole: dict[str, Any], required: Sequence[str]) -> Any:
    """A file that is one object may hold its rows under one key, as {"examples": […]} does."""
    if _is_header(list(whole), required):
        return whole
    lists = {key: rows for key, rows in whole.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}
    keys = [key for key, rows in lists.items() if _is_header(list(rows[0]), required)]
    if len(keys) > 1:
        raise UserError(f"has rows under {' and '.join(keys)}. Keep one of them in the file.")
    return lists[keys[0]] if keys else whole


def _csv(text: str, required: Sequence[str], prose: str | None) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)
    lines = io.StringIO(text, newline="")
    skipped, delimiter, header = _header(lines, required)
    if text.count("\n") > MAX_ITEMS:
        body = lines.tell()
        _check_count(sum(any(cells) for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        lines.seek(body)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place, start = f"line {skipped + reader.line_num + 1}", lines.tell()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise UserError(f"{place}: a quotation mark is out of place ({error}).") from None
        if not _holds_data(place, cells, header):
            continue
        named = max(index for index, name in enumerate(header) if name.strip()) + 1
        if "".join(cells[named:]).strip():
            raise UserError(f'{place}: has more cells than the header. Put a cell that holds "{delimiter}" in quotes.')
        if prose and _is_split(
            text[start : lines.tell()], cells, list(map(column_name, header)).index(prose), delimiter
        ):
            raise UserError(
                f'{place}: the {prose} seems to go on in the next column. If it holds "{delimiter}", put it in quotes.'
            )
        yield _row(place, zip(header, cells, strict=False))._replace(has_semicolons=delimiter == ";")


def _is_split(line: str, cells: list[str], column: int, delimiter: str) -> bool:
    """In prose a space follows the comma. That shows, unless a space is put before every cell, this one too."""
    if not "".join(cells[column + 1 : column + 2]).strip():
        return False
    joint = f"{cells[column]}{delimiter} {cells[column + 1][:1]}"
    return joint in line and f"{delimiter} {joint}" not in line


def _header(lines: io.StringIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns: its number, its delimiter and its cells."""
    above: list[str] = []
    for number in range(1, _HEADER_WITHIN + 1):
        line = lines.readline()
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if _is_header(cells, required):
                if above:
                    note(f"The header is on line {number}; the text above it is taken as a title: {above[0][:60]!r}")
                return number, delimiter, cells
        if line.strip(f"{_DELIMITERS} \r\n"):
            above.append(line.strip())
    raise UserError(f"none of its first {_HEADER_WITHIN} lines is a header that names {', '.join(required)}.")
