"""What each step of a free trace says: how many elements it takes, which, from where, and what value it writes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cotscope.tasks.reading import values_in
from cotscope.traces.alignments import Aligner
from cotscope.traces.segments import Segment, lines_of

_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMBER = rf"[1-9]\d{{0,3}}|{'|'.join(_WORDS)}"
_SEVERAL = re.compile(rf"\b(?:first|next|following|last|remaining) ({_NUMBER})\b(?=,| \W?[a-z])", re.IGNORECASE)
_UNCOUNTED = re.compile(
    r"\b(?:(?:next|following|last|remaining|other) (?:elements|letters|characters|items|words|moves)|the rest)\b",
    re.IGNORECASE,
)
_PLACE = re.compile(r"\b(?:position|index|letter|element|item|word) #?(\d{1,6})\b", re.IGNORECASE)
_ROW = re.compile(r": *+((?>(?:-?\d{1,9}, ){3,})-?\d{1,9})\.?$")
# Such a line is a plan or a total.
_OF_ALL = re.compile(r"\b(?:each|every|entire|all the|in the list\b(?!,))", re.IGNORECASE)


class Claim(NamedTuple):
    """What one step says. Whatever it leaves unsaid is None."""

    line: int
    element: Any = None
    value: Any = None
    is_labelled: bool = False
    """Whether the value is worded as a state, and is no bare number."""
    size: int = 1
    place: int | None = None
    number: int | None = None
    """The last that it writes, which need not be a state."""
    may_take_more: bool = False
    """Whether it speaks of several elements, and does not say how many."""


class ClaimReader:
    """Reads the steps of a task that has idle elements, which leave its state as it is."""

    def __init__(self, aligner: Aligner) -> None:
        self._aligner, self._task = aligner, aligner.task
        idle = "|".join(re.escape(self._task.show_element(element)) for element in aligner.idle)
        self._idle_run = re.compile(rf"(?<![-+=] )\b({_NUMBER})(?= (?:more )?['\"`](?:{idle})['\"`])", re.IGNORECASE)
        hits = "|".join(
            re.escape(self._task.show_element(one)) for one in self._task.alphabet if one not in aligner.idle
        )
        self._first_hit = re.compile(rf"\bfirst (?:occurrence of )?['\"`](?:{hits})['\"`]", re.IGNORECASE)

    def by_hits(self, text: str) -> list[Claim]:
        """The lines of a trace that goes from "the first 'a'" to the next. Of any other trace, none."""
        first = self._task.state_kind is int and self._first_hit.search(text)
        if not first:
            return []
        claims = [self._claim(line) for line in lines_of(text)[text.count("\n", 0, first.start()) :]]
        idle = [claim.element in self._aligner.idle for claim in claims if claim.element is not None]
        # An idle element between two hits shows that the trace takes every element after all.
        return claims if idle == sorted(idle) else []

    def of(self, elements: Sequence[Any], text: str) -> Iterator[list[Claim]]:
        """For each way to cut the trace into steps that are numbered, or that name their elements."""
        for cut in self._aligner.cuts(text, elements):
            claims = [self._claim(segment) for segment in cut if not _OF_ALL.search(segment.text)]
            said = [claim for claim in claims if claim.element is not None or claim.value is not None]
            if not (cut and cut[0].number is not None and len(claims) == len(cut)):
                said = [claim for claim in said if claim.element is not None]
            if said:
                yield said
        yield from self._rows(text, len(elements))

    def _rows(self, text: str, length: int) -> Iterator[list[Claim]]:
        """As in "Counts: 0, 1, 1, 2". With one value too many, the first is the start."""
        for index, line in enumerate(text.split("\n")):
            row = _ROW.search(line.rstrip())
            if row and self._task.state_name in line.lower():
                values = self._task.read_states(row[1])
                yield [Claim(index, value=value, number=value) for value in values[len(values) == length + 1 :]]

    def _claim(self, segment: Segment) -> Claim:
        text, size, place = segment.text, 1, None
        if found := _SEVERAL.search(text) or self._idle_run.search(text):
            size = int(found[1]) if found[1].isdigit() else _WORDS.index(found[1].lower()) + 2
            text = text[: found.start(1)] + text[found.end(1) :]
        if (found := _PLACE.search(text)) and not found[0].lower().startswith(self._task.state_name):
            place = int(found[1])
            text = text[: found.start()] + text[found.end() :]
        element, values = self._aligner.parse(text)
        numbers = values_in(self._aligner.without_aside(text), int)
        value, number = [None, *values][-1], [None, *numbers][-1]
        is_labelled = number is None or bool(self._aligner.labelled.search(text))
        may_take_more = size == 1 and bool(_UNCOUNTED.search(segment.text))
        return Claim(segment.line, element, value, is_labelled, size, place, number, may_take_more)
