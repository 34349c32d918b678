"""Rows of a CSV, JSON Lines or parquet file, as people save them. No row with content is dropped."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from cotscope.core.params import MAX_ITEMS
from cotscope.core.values import from_json
from cotscope.errors import UserError, note

MAX_BYTES = 1_000_000_000
_HEADER_WITHIN = 20
_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    place: str
    values: dict[str, Any]


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """Column names are compared without letter case or surrounding space."""
    if not path.is_file():
        raise UserError("there is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"is over {MAX_BYTES:,} bytes; split it.")
    rows = []
    for row in _rows(path, required):
        if all(value is None or (isinstance(value, str) and not value.strip()) for value in row.values.values()):
            continue
        if missing := [name for name in required if name not in row.values]:
            raise UserError(f'{row.place}: has no "{missing[0]}"; it has {", ".join(row.values)}.')
        rows.append(row)
        if len(rows) > MAX_ITEMS:
            raise UserError(f"has over {MAX_ITEMS:,} rows; split it.")
    if not rows:
        raise UserError("has no rows.")
    return rows


def _rows(path: Path, required: Sequence[str]) -> Iterator[Row]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1" or path.suffix.lower() == ".parquet":
        return _parquet(path)
    if magic == b"PK\x03\x04":
        raise UserError("is a workbook or an archive. Save it as CSV, JSON Lines or parquet.")
    text = _decode(path)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    return _json_lines(text) if is_json else _csv(text, required)


def _decode(path: Path) -> str:
    data = path.read_bytes()
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line}: is not UTF-8. Save the file as UTF-8.") from None


def _name(column: object) -> str:
    return re.sub(r"[\s-]+", "_", str(column).strip().lower())


def _row(place: str, pairs: Iterable[tuple[object, Any]]) -> Row:
    values: dict[str, Any] = {}
    for column, value in pairs:
        if (name := _name(column)) in values:
            raise UserError(f'{place}: has "{name}" twice; keep one.')
        if name:
            values[name] = value
    return Row(place, values)


def _parquet(path: Path) -> Iterator[Row]:
    try:
        file = pq.ParquetFile(path)
        if file.metadata.num_rows > MAX_ITEMS:
            raise UserError(f"has over {MAX_ITEMS:,} rows; split it.")
        records = (record for batch in file.iter_batches(4096) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            yield _row(f"row {number}", record.items())
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"cannot be read as parquet: {error}") from None


def _json_lines(text: str) -> Iterator[Row]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        try:
            record = from_json(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "a value is too large")
            raise UserError(f"line {number}: is not JSON ({cause}). Each line must hold one whole object.") from None
        if not isinstance(record, dict):
            raise UserError(f'line {number}: must hold one object, such as {{"input": [1, 2]}}.')
        yield _row(f"line {number}", record.items())


def _csv(text: str, required: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)
    lines = io.StringIO(text, newline="")
    skipped, delimiter, header = _header(lines, required)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"line {skipped + reader.line_num + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise UserError(f"{place}: a quotation mark is out of place ({error}).") from None
        if not "".join(cells).strip() or list(map(_name, cells)) == list(map(_name, header)):
            continue
        named = max(index for index, name in enumerate(header) if name.strip()) + 1
        if "".join(cells[named:]).strip():
            raise UserError(f'{place}: has more cells than the header. Put a cell that holds "{delimiter}" in quotes.')
        yield _row(place, zip(header, cells, strict=False))


def _header(lines: io.StringIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns: its number, its delimiter and its cells."""
    above: list[str] = []
    for number in range(1, _HEADER_WITHIN + 1):
        line = lines.readline()
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if set(required) <= set(map(_name, cells)):
                if above:
                    note(f"The header is on line {number}; the text above it is taken as a title: {above[0][:60]!r}")
                return number, delimiter, cells
        if line.strip(f"{_DELIMITERS} \r\n") and not line.startswith("sep="):
            above.append(line.strip())
    raise UserError(f"none of its first {_HEADER_WITHIN} lines is a header that names {', '.join(required)}.")
