"""The numbers behind the figure of a flat list against a numbered one."""

from collections.abc import Iterator, Sequence
from typing import Any

from cotscope.analysis.layouts import Numbering
from cotscope.report import notes
from cotscope.report.tables.table import Table, corrected, listing


def layouts_table(numberings: Sequence[Numbering]) -> Table:
    rows = [row for numbering in numberings for row in _rows(numbering)]
    caption = (
        "One chain of thought on the same items in both layouts, as the mean over the tasks. Steps are compared on the "
        "items whose two chains could both be followed to a wrong step or to the end of the input, so they do not "
        f"depend on the token limit. {notes.GAPS_OF_A_TABLE}"
    )
    return listing("layouts", "A flat list against a numbered one", caption, corrected(rows))


def _rows(numbering: Numbering) -> Iterator[dict[str, Any]]:
    """For each length, and for all of them together."""
    parts = {length: numbering.at(length) for length in numbering.lengths}
    if len(parts) > 1:
        parts["all"] = numbering
    for length, part in parts.items():
        steps = part.shortest_input
        for measure, contrast in (
            ("right answer", part.answers()),
            (f"{steps} right steps", part.faultless_for(steps)),
        ):
            if contrast:
                labels = {"model": part.model, "condition": part.condition, "length": length, "chains with": measure}
                yield labels | {
                    "n": contrast.gain.n,
                    "flat": contrast.flat,
                    "numbered": contrast.numbered,
                    "gap": contrast.gain,
                }
