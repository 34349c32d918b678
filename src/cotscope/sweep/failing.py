"""Items that a sweep could not finish, because one of their requests keeps failing."""

from typing import NamedTuple

from cotscope.errors import MODEL, Key, UserError
from cotscope.models.faults import GaveUp
from cotscope.study.grid import Cell

_NAMED = 5


class FailedItem(NamedTuple):
    """An item that could not be finished, and why."""

    cell: Cell
    item_id: str
    cause: GaveUp


class ItemsFailed(UserError):
    """Raised once everything else is bought."""


def items_failed(failed: list[FailedItem], skipping: bool) -> ItemsFailed:
    failed = sorted(failed, key=lambda one: one[:2])
    names = list(dict.fromkeys(f"{one.item_id} under {one.cell.condition}" for one in failed))
    listed = ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else "")
    cause = [*failed[0].cause.args, "" if str(failed[0].cause).endswith(".") else "."]
    if skipping:
        way_out: list[object] = [" That is left out and never scored; a later run tries it again."]
    else:
        way_out = [" All other replies are stored. Run again to try once more, or set ", Key("run", "skip_failing")]
        way_out.append(" to true to finish without it.")
    return ItemsFailed(f"a request keeps failing for {listed}: ", *cause, *way_out, at=MODEL)
