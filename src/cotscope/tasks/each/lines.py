"""Which result of a reply belongs to which element, and which elements the reply leaves in doubt."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cotscope.parsing.literals import plain
from cotscope.parsing.non_answers import is_refusal
from cotscope.parsing.values import NotOfKind, to_json
from cotscope.replies import Reply
from cotscope.tasks.each.results import Results, on_one_line

_NUMBERED = re.compile(r"\s*+(?:[-*] )?\**(\d{1,7})[.):]\**(?:\s+(.*)|)")
_ARROW = re.compile(r"\s*+(?:-+>|=>|→)\s*+")
_LABEL = re.compile(r"\A(?:\**(?:result|answer)\**:\**|1\.)\s+", re.IGNORECASE)
_SHORTEST_ECHO = 8


@dataclass(frozen=True)
class Doubt:
    """Stands in the place of an element's result. `failure` is the outcome that it has if no later call does better."""

    failure: str = "unparsed"


@dataclass
class _Line:
    """A numbered line of a reply."""

    number: int
    text: str
    is_whole: bool = True
    """False where it was cut off, or may go on in the next line."""


def result_alone(reply: Reply, element: str, results: Results) -> Any:
    """The result in the reply to a call of one element. Beside other lines, it counts if it is the only one."""
    if reply.failure:
        return Doubt(reply.failure)
    text = _LABEL.sub("", reply.answer)
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("```")]
    if len(lines) == 1 or not results.is_free_text:
        for candidates in ([text], lines):
            found = [_read(_after_echo(_LABEL.sub("", one), element), results) for one in candidates]
            distinct = {to_json(one): one for one in found if not isinstance(one, Doubt)}
            if len(distinct) == 1:
                return distinct.popitem()[1]
    return Doubt("refused" if is_refusal(text) else "unparsed")


def results_in(reply: Reply, elements: Sequence[str], results: Results, echo: bool) -> list[Any]:
    """A result or a `Doubt` for each element of a call.

    An echo ties a line to its element. Without one, only a reply that has every number once, in order, can be trusted:
    after a missing or an extra line, the rest may have shifted.
    """
    doubt = Doubt(reply.failure or "unparsed")
    if reply.failure not in (None, "truncated") or reply.oversize:
        return [doubt] * len(elements)
    lines, echoes = _lines_of(reply), _Echoes(elements)
    parts = [echoes.split(line) for line in lines]
    is_numbered_rightly = not reply.failure and [line.number for line in lines] == list(range(1, len(elements) + 1))
    is_in_step = is_numbered_rightly and not any(tie == "other" for tie, _ in parts)
    counts = Counter(line.number for line in lines)
    trusted = {"own", "unclear"} if is_in_step else {"own"}
    if is_in_step and not echo:
        trusted.add("none")
    found: list[Any] = [doubt] * len(elements)
    for line, (tie, text) in zip(lines, parts, strict=True):
        if tie in trusted and line.is_whole and counts[line.number] == 1:
            found[line.number - 1] = _read(text, results)
    return found


def last_line_of(reply: Reply) -> str:
    """The text of its last numbered line, or the whole of a reply that has none."""
    lines = _lines_of(reply)
    return lines[-1].text if lines else reply.answer


def _lines_of(reply: Reply) -> list[_Line]:
    lines: list[_Line] = []
    follows_a_line = False
    for text in reply.answer.split("\n"):
        numbered = _NUMBERED.fullmatch(text.rstrip())
        if numbered:
            lines.append(_Line(int(numbered[1]), numbered[2] or ""))
        elif follows_a_line and text.strip() and not text.startswith("```"):
            lines[-1].is_whole = False
        follows_a_line = bool(numbered)
    if lines and reply.failure:
        lines[-1].is_whole = False
    return lines


class _Echoes:
    """Tells which element of a call a line repeats."""

    def __init__(self, elements: Sequence[str]) -> None:
        self._elements = [_compared(on_one_line(element)) for element in elements]
        self._distinct = set(self._elements)

    def split(self, line: _Line) -> tuple[str, str]:
        """What ties the line to its element, and the text of its result.

        The tie is its `own` echo, an `unclear` beginning that other elements share, the echo of an `other`, or `none`.
        """
        if not 1 <= line.number <= len(self._elements):
            return "other", ""
        own = self._elements[line.number - 1]
        # An element may hold an arrow itself, so each is tried.
        splits = [(_compared(line.text[: one.start()]), line.text[one.end() :]) for one in _ARROW.finditer(line.text)]
        for echo, result in splits:
            if echo == own:
                return "own", result
        if any(echo in self._distinct for echo, _ in splits):
            return "other", ""
        for echo, result in reversed(splits):
            begun = {one for one in self._distinct if len(echo) >= _SHORTEST_ECHO and one.startswith(echo)}
            if begun:
                return "own" if begun == {own} else "unclear" if own in begun else "other", result
        # An arrow after anything else may follow a misquoted element, so it must not pass for part of a result.
        return ("misquoted", "") if splits and not line.text.startswith(("[", "{", '"')) else ("none", line.text)


def _compared(text: str) -> str:
    return " ".join(plain(text).casefold().split()).strip("*`'\" ").rstrip(".…?! ")


def _after_echo(text: str, element: str) -> str:
    tie, result = _Echoes([element]).split(_Line(1, text))
    return result if tie == "own" else text


def _read(text: str, results: Results) -> Any:
    with suppress(NotOfKind):
        return results.read(text)
    return Doubt()
