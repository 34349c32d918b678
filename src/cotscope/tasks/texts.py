"""A text cut into elements, so that any run of them can be put together again as it was written."""

import re
from collections.abc import Iterable
from typing import Literal

from sentencex import segment

from cotscope.errors import UserError

Split = Literal["lines", "sentences", "paragraphs"]
# A text with no line breaks that is longer than this is taken for a document.
_LONGEST_LINE = 300


class Piece(str):
    """An element of a text, with the white space that stood before it."""

    gap = "\n"


def pieces_of(text: str, split: Split | None) -> list[str]:
    """Without a `split`, a text is cut into its lines, or into sentences if it is one long line."""
    text = text.replace("\r\n", "\n").rstrip()
    is_one_long_line = len(text.strip()) > _LONGEST_LINE and len(text.strip().splitlines()) == 1
    pieces, end = list[str](), 0
    for part in filter(None, map(str.strip, _parts(text, split or ("sentences" if is_one_long_line else "lines")))):
        piece, start = Piece(part), text.index(part, end)
        piece.gap, end = text[end:start], start + len(part)
        pieces.append(piece)
    if len(pieces) == 1 and len(pieces[0]) > _LONGEST_LINE and not split:
        raise UserError(
            f"is one text of {len(text):,} characters, with no line breaks or sentences to cut it at. Give it as a "
            "list, or write `split: lines` in the task's file to keep it as one element."
        )
    return pieces


def joined(elements: Iterable[str]) -> str:
    """Pieces as they were written, and any other elements a line each."""
    gaps_and_elements = [part for element in elements for part in (getattr(element, "gap", "\n"), element)]
    if gaps_and_elements:
        # Of what came before the first, only the indentation of its line is kept.
        _, line_break, indentation = gaps_and_elements[0].rpartition("\n")
        gaps_and_elements[0] = indentation if line_break else ""
    return "".join(gaps_and_elements)


def _parts(text: str, split: Split) -> list[str]:
    if split == "sentences":
        return list(segment("en", text))
    return text.splitlines() if split == "lines" else re.split(r"\n\s*\n", text)
