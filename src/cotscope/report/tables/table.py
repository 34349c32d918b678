"""A table that knows no format: entries to show, and the same numbers as tidy records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

from cotscope.statistics import Gap, Share, holm

Column = tuple[str, str]
"""A heading over several columns, which may be empty, and this column's own."""


class Entry(NamedTuple):
    """One cell of a table, with smaller details below its text."""

    text: str
    details: tuple[str, ...] = ()
    bold: bool = False


@dataclass
class Table:
    """A table as it is shown, and its numbers as records for the CSV file."""

    name: str
    title: str
    caption: str
    columns: list[Column]
    stub: int
    """How many columns, from the left, name the row."""
    rows: list[list[Entry]] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    grouped: bool = False
    """Whether the first column names a group of rows, and so is shown once for each group."""
    quoted: "Table | None" = None
    """The paper's own figures in the same layout, to be shown right after it."""

    def groups(self) -> tuple["Table", dict[int, str]]:
        """The table without the column that names its groups, and those names by the rows at which they begin."""
        if not self.grouped:
            return self, {}
        names = [row[0].text for row in self.rows]
        starts = {index: name for index, name in enumerate(names) if index == 0 or name != names[index - 1]}
        rows = [row[1:] for row in self.rows]
        return replace(self, columns=self.columns[1:], stub=self.stub - 1, rows=rows, grouped=False), starts

    def spans(self, first: int = 0) -> list[tuple[str, int]]:
        """The headings over several columns from the `first` on, each with its width, if it has any."""
        spans = [(group, len(list(alike))) for group, alike in groupby(self.columns[first:], lambda column: column[0])]
        return spans if any(group for group, _ in spans) else []


def listing(name: str, title: str, caption: str, rows: Sequence[Mapping[str, Any]], stub: int = 4) -> Table:
    """A table with one record for each row."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    table = Table(name, title, caption, [("", heading) for heading in headings], stub)
    for row in rows:
        table.rows.append([entry(row.get(heading)) for heading in headings])
        table.records.append({key: value for pair in row.items() for key, value in fields(*pair).items()})
    return table


def corrected(rows: Sequence[Mapping[Any, Any]]) -> list[dict[Any, Any]]:
    """The same rows, with their gaps corrected for each other."""
    places = [(index, key) for index, row in enumerate(rows) for key, value in row.items() if isinstance(value, Gap)]
    gaps = [rows[index][key] for index, key in places]
    result = [dict(row) for row in rows]
    for (index, key), gap in zip(places, holm(gaps), strict=True):
        result[index][key] = gap
    return result


def entry(value: Any, *details: str) -> Entry:
    if isinstance(value, Share):
        return Entry(f"{value.value:.3f}", (f"[{value.low:.3f}, {value.high:.3f}]", *details))
    if isinstance(value, Gap):
        p = "p < 0.001" if value.p_holm < 0.001 else f"p = {value.p_holm:.3f}"
        interval = f"[{signed(value.low)}, {signed(value.high)}]"
        star = "*" if value.significant else ""
        return Entry(signed(value.value) + star, (interval, p, *details))
    if isinstance(value, float):
        return Entry(f"{value:.3f}", details)
    return Entry("–" if value is None else f"{value:,}" if type(value) is int else str(value), details)


def one_line(text: str) -> str:
    return " ".join("".join(sign if sign.isprintable() else " " for sign in text).split())


def signed(number: float, digits: int = 3) -> str:
    return f"{number:+z.{digits}f}".replace("-", "−")


def fields(heading: str, value: Any) -> dict[str, Any]:
    """The columns of the CSV file that one entry becomes."""
    name = heading.lower().replace("δ", "delta").replace(" ", "_").replace(",", "")
    if not isinstance(value, Share | Gap):
        return {name: value}
    prefix = "" if name in ("accuracy", "gap") else f"{name}_"
    numbers = {name: value.value, f"{prefix}low": value.low, f"{prefix}high": value.high, f"{prefix}n": value.n}
    return numbers | ({f"{prefix}p": value.p, f"{prefix}p_holm": value.p_holm} if isinstance(value, Gap) else {})
