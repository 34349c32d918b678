"""Read a list of moves as models write it: nested, as lines of CSV, with comments, and after a draft.

The list is chosen by where it stands, and never by whether its moves are legal.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

_NUMBER = r"-?\d{1,9}"
_WORD = r""""[^"\n]{1,60}"|'[^'\n]{1,60}'|[^\W\d][\w-]{0,40}"""
_COMMENT = re.compile(r"(?:(?<!#)#(?!#)|//)[^\n]*")
# All that may stand between two moves of one list, once comments are blanked: signs, and the number of a step.
_BETWEEN = re.compile(r"(?>(?:[\s,;.…*-]|(?<!`)`(?!`)|\d{1,6}[.):])*)")
_NO_MOVES = re.compile(r"(?>(?:,\s*+\[[^\[\]\n]{1,80}\]){1,50}),\s*+")
_LEFT_OUT = re.compile(r"\.\.\.|…|continu|omit|truncat|and so on|more moves|remaining moves|rest of", re.IGNORECASE)
_INTRODUCED = re.compile(
    r"(?:moves[\"']? *[=:]|result\W{0,3}:|answer\W{0,3}:|boxed\{|<answer>)[\s*`]*+\[\s*+\Z", re.IGNORECASE
)
_ANOTHER_PART = re.compile(r", ?\[[^\n\[\]]*+\]")
_STEP_LINE = re.compile(r"[\s*#`-]*+(?:\d+[.):]|move\b|step\b)", re.IGNORECASE)
_THE_END_ALONE = re.compile(r"(?:(?:last|final) (?:\d+|few) moves[^\[]{0,60}|\.\.\.|…)[\s\[,]*+\Z", re.IGNORECASE)
# As a part of a state is: "Peg 2: [3, 2, 1]".
_LABELLED = re.compile(r"\d[*`]*:[ *`]*\Z")
_ENTRY = r"""(?:[\[(][^\[\]()\n]{0,80}[\])]|"[^"\n]{0,80}"|'[^'\n]{0,80}')"""
_MALFORMED_FIRST = re.compile(rf"\[\s*+({_ENTRY})(?>(?:\s*+,\s*+{_ENTRY})*)\s*+,\s*+\Z")
_MALFORMED_LAST = re.compile(rf"\s*+,\s*+({_ENTRY})(?>(?:\s*+,\s*+{_ENTRY})*)\s*+,?\s*+\]")
_GIVES_UP = re.compile(
    r"(?:(?:result|answer)\W{0,3}:|boxed\{|<answer>)[^\n\[]{0,40}?"
    r"(?:\b(?:impossible|unsolvable|not (?:possible|solvable)|no solution|cannot be|none)\b|\[\s*+\])",
    re.IGNORECASE,
)
_PHASE = re.compile(r"\b(?:phase|stage|part|step) (\d{1,4})\b", re.IGNORECASE)
_THEN = re.compile(r"^\W*+(?:then|next|finally|after that|second(?:ly)?|third(?:ly)?)\b", re.IGNORECASE | re.MULTILINE)
_AFRESH = re.compile(
    r"\b(?:wait|wrong|mistake|illegal|again|instead|correct\w*|attempt|verif\w+|check\w*|complete|full|whole|entire"
    r"|together|combin\w+|summar\w+|all (?:the |\d+ )?moves)\b",
    re.IGNORECASE,
)
_LEAD_CHARACTERS = 400


class WrittenMove(NamedTuple):
    """A move, and where it stands in the reply. `after_a_gap` says that moves seem to be left out before it.

    An entry of the list that is no move has no values.
    """

    values: list[Any]
    start: int
    after_a_gap: bool = False


def moves_in(text: str, example: Sequence[Any]) -> list[WrittenMove]:
    """The reply's final list of moves, each of which has the form of the example.

    That is the last one that is introduced as the answer, or else the last one of several moves. A solution in
    phases is one list. A final result that gives up, such as "impossible", stands for one entry that is no move.
    """
    bare = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    found = list(_pattern(tuple(map(type, example))).finditer(bare))
    lists: list[list[re.Match[str]]] = []
    for move in found:
        between = (bare, lists[-1][-1].end(), move.start()) if lists else None
        if between and (_BETWEEN.fullmatch(*between) or _NO_MOVES.fullmatch(*between)):
            lists[-1].append(move)
        else:
            lists.append([move])
    # A state may hold something that looks like a move, beside parts that do not.
    lists = [one for one in lists if not _is_part_of_more(bare, one)]
    lists = [one for one in lists if not _is_the_end_alone(text, one)] or lists
    steps = [one[0] for one in lists if _STEP_LINE.match(bare, bare.rfind("\n", 0, one[0].start()) + 1)]
    alone = [one for one in lists if not _is_labelled(text, one)]
    whole = _with_phases_joined(text, [one for one in lists if len(one) > 1 or one in alone])
    introduced = [one for one in whole if _is_introduced(bare, one)]
    several = [one for one in whole if len(one) > 1]
    chosen = next((some[-1] for some in (introduced, several, [steps] if steps else alone) if some), [])
    if not chosen:
        return []
    if gives_up := _GIVES_UP.search(bare, chosen[-1].end()):
        return [WrittenMove([], gives_up.start())]
    moves, end = [], None
    if malformed := _MALFORMED_FIRST.search(bare, max(0, chosen[0].start() - _LEAD_CHARACTERS), chosen[0].start()):
        moves.append(WrittenMove([], malformed.start(1)))
    for move in chosen:
        if end and _NO_MOVES.fullmatch(bare, end, move.start()):
            moves.append(WrittenMove([], bare.index("[", end), bool(_LEFT_OUT.search(text, end, move.start()))))
        parts = (part.strip("\"'") for part in move.groups() if part is not None)
        values = [type(like)(part) for like, part in zip(example, parts, strict=True)]
        moves.append(WrittenMove(values, move.start(), bool(end and _LEFT_OUT.search(text, end, move.start()))))
        end = move.end()
    if malformed := _MALFORMED_LAST.match(bare, chosen[-1].end()):
        moves.append(WrittenMove([], malformed.start(1)))
    return moves


def _with_phases_joined(text: str, lists: list[list[re.Match[str]]]) -> list[list[re.Match[str]]]:
    """A list whose heading names the next phase goes on from the list before it. A second attempt does not."""
    joined, phase = lists[:1], _phase_in(text[: lists[0][0].start()]) if lists else None
    for earlier, later in pairwise(lists):
        between = text[earlier[-1].end() : later[0].start()]
        number = _phase_in(between)
        goes_on = phase is not None and number == phase + 1 if number else bool(_THEN.search(between))
        if goes_on and not _AFRESH.search(between) and not (number is None and _is_introduced(text, later)):
            joined[-1] = [*joined[-1], *later]
        else:
            joined.append(later)
        phase = number
    return joined


def _phase_in(text: str) -> int | None:
    """The number of the last phase that the end of a text names."""
    numbers = _PHASE.findall(text[-_LEAD_CHARACTERS:])
    return int(numbers[-1]) if numbers else None


def _is_introduced(text: str, moves: list[re.Match[str]]) -> bool:
    return bool(_INTRODUCED.search(text, max(0, moves[0].start() - _LEAD_CHARACTERS), moves[0].start()))


def _is_labelled(text: str, moves: list[re.Match[str]]) -> bool:
    lead = text[max(0, moves[0].start() - 20) : moves[0].start()]
    return bool(_LABELLED.search(lead)) and not _PHASE.search(lead)


def evades(text: str) -> bool:
    """Whether a reply without moves has code, or a sign that they are left out, in their place."""
    return bool(re.search(r"\bdef \w+\(|\bfunction \w+\(|\.\.\.|…", text))


@cache
def _pattern(kinds: tuple[type, ...]) -> re.Pattern[str]:
    parts = r"\s{0,3},\s{0,20}".join(f"({_NUMBER if kind is int else _WORD})" for kind in kinds)
    in_brackets = rf"[\[(]\s{{0,20}}{parts}\s{{0,20}}[\])]"
    if len(kinds) == 1:
        # A move of one part needs no brackets of its own, but a word alone on a line may be any word.
        return re.compile(rf"{in_brackets}|(?<=[\[,])\s{{0,20}}{parts}(?=\s{{0,20}}[,\]])")
    in_a_line = parts.replace(r"\s", r"[ \t]")
    return re.compile(rf"{in_brackets}|^[ \t]*+{in_a_line}[ \t,\r]*+$", re.MULTILINE)


def _is_the_end_alone(text: str, moves: list[re.Match[str]]) -> bool:
    """Whether they are shown as the last few of a solution, so that they do not begin at the start."""
    lead = text[max(0, moves[0].start() - _LEAD_CHARACTERS) : moves[0].start()]
    ending = _THE_END_ALONE.search(lead)
    if not ending:
        return False
    before = lead[: ending.start()]
    if ending[0][0].isalpha():
        return "first" not in before.rpartition("\n")[2].lower()
    # An ellipsis outside the list may just end a sentence.
    return before.rstrip().endswith("[")


def _is_part_of_more(text: str, moves: list[re.Match[str]]) -> bool:
    before = text[max(0, moves[0].start() - 4) : moves[0].start()]
    return len(moves) == 1 and bool(_ANOTHER_PART.match(text, moves[0].end()) or re.search(r"\], ?$", before))
