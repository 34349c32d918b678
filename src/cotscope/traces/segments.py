"""Ways to cut a trace into steps. Which of them fits is for the trace reader to find out."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from cotscope.parsing.literals import plain

# Longer pieces are no single step, and would make reading slow.
_LONGEST = 6000
_MOST_LINES = 40
_NUMBERED = re.compile(
    r"""[\s>#*_|•-]{0,12}+(?:
        (\d{1,5})(?:[.)][*_]*+(?:\s|$)|\s*+\||(?:st|nd|rd|th)\b)
      | (?:after[ ])?(?:step|element|letter|character|move|movement|word|item|operation|iteration|index|position|term)
        [ ]?\#?(\d{1,5})\b[*_]*+[.:)]?
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_SECOND_LABEL = re.compile(r"[*_ ]*+step \d+\b[*_]*+[.:]?", re.IGNORECASE)
_SECOND_NUMBER = re.compile(r"^(\d{1,5}[.)] [*_]{0,3})[Mm]ove(?:ment)? (\d{1,5}):", re.MULTILINE)
_MARKER = re.compile(
    r"""[{*'" ]{0,6}+(?:\b(?:result|answer)\b[*'" ]{0,6}+:|\\boxed|\\fbox|<answer>).*""", re.IGNORECASE
)
_MAY_HOLD_MARKER = re.compile("esult|nswer|NSWER|box")
_REDO = re.compile(r"\b(?:oops|wait|sorry|mistake|correction|corrected|redo|actually|that's wrong)\b", re.IGNORECASE)
_CONTINUES = re.compile(r"\s|[-*•→]")
_ENUMERATOR = re.compile(r"^\W{0,12}+(?:\d{1,5}[.)]|[Ss]tep \d{1,5}:)[*_]*+\s")
_NEXT_NUMBER = re.compile(r"[,;] \d{1,5}[.)] (?=\S)")
_SENTENCE_END = re.compile(r"(?<=\S)[.;]\s++")
_COMMA = re.compile(r",\s++(?:and |then )?")
_SET_UP = re.compile(
    r"\W{0,12}+(?:(?:start|begin)(?!\w* with the first|ing [^,]*, \w)|initial|given"
    r"|(?:the )?(?:list|input|original|sequence)\b|we (?:are|have|need|start|begin|will)"
    r"|let|i (?:will|need|start)|i'll|we'll|ok|sure|to \w+ (?:the|this|how|whether|if)\b|here)",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(
    r"\W{0,12}+(?:so\b|therefore|thus|hence|in total|in conclusion|(?:the )?(?:final\b|answer|result)"
    r"|there (?:are|is|were)"
    r"|after (?:\w+ ){0,3}(?:all|the (?:whole|entire|list))|since\b|\d+ is (?:even|odd)|we end"
    r"|.{0,40}\b(?:occurs|appears) \d+ times?\b)",
    re.IGNORECASE,
)


class Segment(NamedTuple):
    """A piece of a trace that may be one step."""

    text: str
    line: int
    """Of the reply, from 0."""
    number: int | None = None


def segmentations(text: str, names_element: Callable[[str], bool] | None = None) -> Iterator[list[Segment]]:
    """The likeliest first: numbered steps, then lines, sentences and clauses."""
    seen = []
    for cut in _cuts(_without_second_numbers(plain(text)), names_element):
        if cut not in seen and (len(text) <= _LONGEST or all(len(segment.text) <= _LONGEST for segment in cut)):
            seen.append(cut)
            yield cut


def lines_of(text: str) -> list[Segment]:
    """Without the steps' numbers and the result."""
    return [Segment(_ENUMERATOR.sub("", _without_marker(line)), index) for index, line in enumerate(text.split("\n"))]


def _without_second_numbers(text: str) -> str:
    """In "4. Move 3: …", the 3 is no move if such numbers count up."""
    numbers = [int(match[2]) for match in _SECOND_NUMBER.finditer(text)]
    return _SECOND_NUMBER.sub(r"\1", text) if len(numbers) > 3 and _counts_up(numbers) and numbers[-1] > 3 else text


def _cuts(text: str, names_element: Callable[[str], bool] | None) -> Iterator[list[Segment]]:
    yield from reversed(sorted(numbered_runs(text), key=len)[-3:])
    pieces = [Segment(part, line.line) for line in lines_of(text) for part in _NEXT_NUMBER.split(line.text)]
    for cut in (None, _SENTENCE_END, _COMMA):
        finer = [
            Segment(part, piece.line) for piece in pieces for part in (cut.split(piece.text) if cut else piece[:1])
        ]
        if cut and len(finer) == len(pieces):
            continue
        pieces = [piece for piece in finer if piece.text.strip()]
        body = _trimmed(pieces)
        yield body
        if names_element and all(len(piece.text) <= _LONGEST for piece in body):
            yield _gathered(body, names_element)
            yield [] if cut else _trimmed(max(blocks_of(body, names_element), key=len, default=[]))


# A reply is cut for its verdict, for Figure 4, and again for each mark.
@lru_cache(maxsize=128)
def numbered_runs(text: str) -> list[list[Segment]]:
    """A numbered line, with the lines that go on from it, is a step. A lower number begins another run."""
    lines = text.split("\n")
    runs: list[list[list[Segment]]] = []
    last, attached = None, False
    for index, line in enumerate(lines):
        match = _NUMBERED.match(line)
        if match:
            number, start = int(match[1] or match[2]), match.end()
            label = _SECOND_LABEL.match(line, start)
            if label:
                start = label.end()
            if last is None or number < last:
                runs.append([])
            elif number == last and any(map(_REDO.search, lines[runs[-1][-1][0].line : index + 1])):
                runs[-1].pop()
            runs[-1].append([Segment(_without_marker(line[start:]), index, number)])
            last, attached = number, True
        elif attached and line.strip():
            block = runs[-1][-1]
            goes_on = _CONTINUES.match(line) or (len(line) < 60 and ":" in line) or not block[-1].text.strip("*_: ")
            attached = bool(goes_on and not _CONCLUSION.match(line) and len(block) < _MOST_LINES)
            if attached:
                block.append(Segment(_without_marker(line).strip().lstrip("-*• "), index))
    return [_trimmed(_joined(run)) for run in runs if _counts_up([block[0].number or 0 for block in run])]


def _joined(run: list[list[Segment]]) -> list[Segment]:
    # What follows the last step belongs to it only as far as other steps go on.
    most = max((len(block) for block in run[len(run) // 2 : -1]), default=_MOST_LINES)
    blocks = [*run[:-1], *(last[:most] for last in run[-1:])]
    return [block[0]._replace(text="; ".join(line.text for line in block)) for block in blocks]


def _counts_up(numbers: list[int]) -> bool:
    """In "Move 1", the number may be the move itself."""
    return sum(later != earlier + 1 for earlier, later in pairwise(numbers)) <= max(1, len(numbers) // 5)


def _without_marker(line: str) -> str:
    # "Result:" inside a step may label its state; only a marker in braces or on its own line ends the trace.
    if not _MAY_HOLD_MARKER.search(line):
        return line
    match = _MARKER.search(line)
    return line[: match.start()] if match and (match.start() == 0 or not match[0].lstrip("* ")[0].isalpha()) else line


def _trimmed(segments: list[Segment]) -> list[Segment]:
    """Without the remarks that come before the first step and after the last."""
    first, last = 0, len(segments)
    while first < last and _SET_UP.match(segments[first].text) and not re.search("->|→", segments[first].text):
        first += 1
    while last > first and (_CONCLUSION.match(segments[last - 1].text) or not segments[last - 1].text.strip("`* ")):
        last -= 1
    # Steps are worded alike, so where earlier ones read like closing words, the last ones are steps too.
    if any(segment.number and _CONCLUSION.match(segment.text) for segment in segments[first:last]):
        last = len(segments)
    # Numbered lines that all read like remarks are steps in an odd wording.
    return segments[first:last] or [segment for segment in segments if segment.number and len(segments) > 3]


def blocks_of(lines: list[Segment], names_element: Callable[[str], bool]) -> list[list[Segment]]:
    """The runs of lines that each name an element. Steps stand together, apart from rules and copies."""
    written = (line for line in lines if line.text.strip())
    return [list(run) for names, run in groupby(written, lambda line: names_element(line.text)) if names]


def _gathered(pieces: list[Segment], names_element: Callable[[str], bool]) -> list[Segment]:
    """A step runs from one mention of an element to the next."""
    blocks: list[list[Segment]] = []
    for piece in pieces:
        if names_element(piece.text):
            blocks.append([piece])
        elif blocks and len(blocks[-1]) < _MOST_LINES:
            blocks[-1].append(piece)
    return _joined(blocks)
