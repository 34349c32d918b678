"""What the two papers' tables have in common: one number in a cell, and a note that tells how sure the numbers are."""

from collections.abc import Iterable, Sequence

from cotscope.analysis.scores import CellScores
from cotscope.report.tables.table import Entry, entry, signed
from cotscope.statistics import Gap, Share

# With more items than this, a third decimal tells two cells apart.
_FEW_ITEMS = 100


def decimals(cells: Iterable[CellScores]) -> int:
    return 3 if any(cell.n > _FEW_ITEMS for cell in cells) else 2


def number(value: Share | Gap | float | None, digits: int) -> Entry:
    """A significant gap is bold."""
    if isinstance(value, Gap):
        return Entry(signed(value.value, digits), bold=value.significant)
    if value is None:
        return entry(None)
    return Entry(f"{value.value if isinstance(value, Share) else value:.{digits}f}")


def with_interval(value: Share | Gap, digits: int) -> str:
    if isinstance(value, Gap):
        return f"{signed(value.value, digits)} ({signed(value.low, digits)} to {signed(value.high, digits)})"
    return f"{value.value:.{digits}f} ({value.low:.{digits}f} to {value.high:.{digits}f})"


def widest(values: Iterable[Share | Gap], digits: int) -> str:
    # Rounded, so that a last bit does not choose between two that are as wide.
    one = max(values, key=lambda value: round(value.high - value.low, 9))
    value, _, interval = with_interval(one, digits).partition(" (")
    return f"runs from {interval.removesuffix(')')}, around {value}"


def precision_note(name: str, cells: Sequence[CellScores]) -> str:
    """The number of items and the widest interval of a table's accuracies."""
    if not cells:
        return "None of this table's conditions was run."
    size = f"n = {_span([cell.n for cell in cells])}"
    calls = [cell.facts.distinct_calls for cell in cells if cell.facts.distinct_calls is not None]
    if calls:
        size += f", {'from ' if min(calls) < max(calls) else ''}{_span(calls)} distinct calls"
    interval = widest((cell.accuracy for cell in cells), decimals(cells))
    return f"Accuracy, with {size} a cell. The widest 95% interval {interval}; {name}.csv has them all."


def _span(counts: Sequence[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
