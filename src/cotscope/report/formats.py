"""A table as Markdown, LaTeX and CSV files. Whatever a name or a reply holds, it stays text in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cotscope.errors import printable
from cotscope.files import write_text
from cotscope.report.latex import as_tex
from cotscope.report.tables.table import Entry, Table, one_line

_MARKDOWN = re.compile(r"[\\`*|<>&~$#!]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]")
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")
_DIGITS = 6


def write_table(table: Table, folder: Path) -> None:
    in_markdown, in_tex = as_markdown(table), as_tex(table)
    if table.quoted:
        in_markdown += f"\n{as_markdown(table.quoted)}"
        # It belongs to the table before it, and takes no number from the next.
        in_tex += as_tex(table.quoted, numbered=False)
    write_text(folder / f"{table.name}.md", in_markdown)
    write_text(folder / f"{table.name}.tex", in_tex)
    write_csv(folder / f"{table.name}.csv", table.records)


def markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: f"\\{match[0]}", printable(one_line(text)))


def as_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(entry: Entry) -> str:
        text = markdown(f"{entry.text} {', '.join(entry.details)}")
        return f"**{text}**" if entry.bold else text

    headings = [markdown(" ".join(column)) for column in table.columns]
    lines = [f"**{markdown(table.title)}**", "", line(headings), "|" + "---|" * len(table.columns)]
    _, groups = table.groups()
    for index, (first, *rest) in enumerate(table.rows):
        repeats_its_group = table.grouped and index not in groups
        lines.append(line(["" if repeats_its_group else cell(first), *map(cell, rest)]))
    return "\n".join([*lines, "", markdown(table.caption), ""])


def write_csv(path: Path, records: list[dict[str, Any]]) -> None:
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(name for row in records for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in rounded(row).items()} for row in records)
    write_text(path, out.getvalue())


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(rounded(data), indent=2, ensure_ascii=False) + "\n")


def rounded(data: Any) -> Any:
    """The last bits of a float may differ between machines, and files must not. Tiny p-values keep their digits."""
    if isinstance(data, float):
        return float(f"{data:.{_DIGITS}g}") if abs(data) < 1e-3 else round(float(data), _DIGITS)
    if isinstance(data, Mapping):
        return {name: rounded(value) for name, value in data.items()}
    return [rounded(value) for value in data] if isinstance(data, list) else data


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value.replace("\r", "\n"))
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA) else text
