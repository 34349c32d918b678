"""What both ways of judging a template's lines share: where the lines are, and whether they are all there."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from cotscope.tasks import Step, Template
from cotscope.traces.segments import Segment
from cotscope.traces.verdicts import Alignment, Verdict, verdict_on
from cotscope.traces.writing import ATOM

_NUMBERED = re.compile(r"(\d{1,6})\. (.*)")
_NUMBER = r"-?\d{1,60}+(?:\.\d{1,60}+)?"
LITERAL = r"[\[{].*[]}]"
LONGEST_LINE = 2000


class TemplateReader(ABC):
    """Follows a trace for as long as its numbered lines keep to the template's wording."""

    def __init__(self, template: Template, samples: Sequence[Step]) -> None:
        closing = template.closing
        closings = {like(closing(step.after)) + "$" for step in samples} if closing else ()
        self._ending = re.compile("|".join([r"\{Result", *closings]))

    def read(self, start: Any, part: Any, text: str, cut_off: bool) -> Verdict | None:
        """None where the trace leaves the template before it has gone wrong."""
        lines = text.split("\n")[: -1 if cut_off else None]
        alignment = self._best_alignment(start, part, lines)
        count, elements = len(alignment.states), alignment.elements
        if not count:
            return None
        rest = [line.strip() for line in lines[alignment.segments[-1].line + 1 :] if line.strip()]
        if count < len(elements) and (cut_off or not all(map(self._ending.match, rest))):
            # Nothing is known of the other steps.
            return None if all(alignment.right) else self._verdict(alignment._replace(elements=elements[:count]))
        return self._verdict(alignment)

    def steps_as_asked(self, start: Any, part: Any, text: str) -> int:
        """How many steps at the start of a trace are beyond doubt, whatever a reader of prose makes of them."""
        return 0

    def _best_alignment(self, start: Any, part: Any, lines: list[str]) -> Alignment:
        numbered = [(index, _NUMBERED.fullmatch(line.strip())) for index, line in enumerate(lines)]
        segments = [Segment(found[2], index, int(found[1])) for index, found in numbered if found]
        return max((self._align(start, part, run) for run in _from_one(segments)), key=lambda one: one.right_so_far)

    def _verdict(self, alignment: Alignment) -> Verdict:
        return Verdict(alignment.right) if alignment.is_faultless else verdict_on(alignment)

    @abstractmethod
    def _align(self, start: Any, part: Any, segments: list[Segment]) -> Alignment: ...


def _from_one(segments: list[Segment]) -> list[list[Segment]]:
    """A line numbered 0 holds either the start state or the first step."""
    if not segments or segments[0].number != 0:
        return [segments]
    return [segments[1:], [one._replace(number=(one.number or 0) + 1) for one in segments]]


def like(text: str, words: str = "") -> str:
    """A pattern for this text with any numbers, signs and lists, and any of these `words` in place of its own."""
    patterns = []
    for atom in ATOM.findall(text):
        if re.fullmatch(_NUMBER, atom):
            patterns.append(_NUMBER)
        elif re.fullmatch(LITERAL, atom):
            patterns.append(LITERAL)
        elif atom in "+-":
            patterns.append("[-+]")
        else:
            patterns.append(f"(?:{words}|{re.escape(atom)})" if words and atom.isalpha() else re.escape(atom))
    return " ?".join(patterns)
