"""σ_φ: read the value that a reply marks as its result, and never guess one.

Each marker is read only as far as the next, and every pattern is possessive or bounded, so time is linear.
A repeated group is made atomic instead, since Python before 3.11.5 matches a possessive one wrongly.
"""

import re
from decimal import Decimal
from typing import Any

from cotscope.core.literals import parse, plain
from cotscope.core.values import NUMBER, Kind, NotOfKind, coerce, fields_of, shape_of

_MARKER = re.compile(
    r"""
      \\boxed\s?\{
    | <answer>
    | (?<![a-z0-9])(?<![a-z0-9]_)(?<!partial[ ])(?<!intermediate[ ])result[*_`'"} ]{0,8}+:
    | (?<![a-z0-9])(?<![a-z0-9]_)(?-i:Result|RESULT)[*_`'"} ]{0,8}+=   # `result = 0` is code
    | (?<=\{)result[ ](?![ :=])
    | ^[#* ]{0,8}+(?:final[ ])?result[* \r]{0,8}+$
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_HINTS = ("result", "\\boxed", "<answer>")
_FENCE = r"```\w{0,12}+\r?\n"
_BEFORE_SCALAR = re.compile(rf"""(?>(?:{_FENCE}|[\s*_`'"{{}}$])*)""")
_BEFORE_LITERAL = re.compile(rf"""(?>(?:{_FENCE}|[\s*_`$}}]|['"](?=[\[({{]))*)""")
_SCALARS = {
    "number": re.compile(rf"(?>{NUMBER})", re.ASCII),
    "truth": re.compile("true|false", re.IGNORECASE),
    "text": re.compile(r"""[^\n{}<>*`'"]++"""),
}
_DRESS = r"""[ \t*_`'"$]*+"""
_VALUE = r"(?:[-+]?\.?\d|true\b|false\b|\[)"
_GLUED = re.compile(r"[^\W_]|[%?^]|_\d|[.,]\d|\.\.")
_HEDGE = re.compile(
    rf"""
      [ \t*_`'"$}},;(—-]*+(?:or|maybe|perhaps|possibly)\b(?>(?:[ ,]++[a-z]++(?<!true)(?<!false)){{0,3}})
      [ ,{{]*+{_DRESS}{_VALUE}
    | {_DRESS}(?:and\b|to\b|[,;/|~])?{_DRESS}{_VALUE}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MODULUS = re.compile(r"[ (]*+(?:\\[pb]?mod|mod(?:ulo)?)[ {]*+(\d{1,9})[})]?")
_UNFINISHED = re.compile(
    rf"""
      {_DRESS}(?:[-+×÷x%=±^≡≈]|\\times|\\cdot|\\equiv|->|→)[ ({{]*+(?:-?\d++(?![ ]?[a-ln-z])|\[)
    | (?<=\d)[ ](?:hundred|thousand|[mb]illion|trillion|squared|cubed|and[ ]a[ ]half)\b
    | (?<=[eE]){_DRESS}if\b   # "True if the count is even" repeats the instruction
    """,
    re.VERBOSE,
)
_BETWEEN_ALTERNATIVES = re.compile(r"""(?:</answer>)?[\s*_`'"$},]*+or[\s*_`'"${]*+""", re.IGNORECASE)
_NUMBERED_LINE = re.compile(r"[.)] ++\S")
_PROSE = re.compile(r"^(?:or|and|as) | .* |:")
_UNBRACKETED = re.compile(r"[^\n{}<]*+")


class _Hedge(Exception):
    """The marker offers several values, or a sum still to be done. No earlier marker may then stand in for it."""


def answer_text(text: str) -> str:
    """The reply without its reasoning."""
    # R1 templates put the opening tag in the prompt, so only the closing one appears.
    return text.rpartition("</think>")[2].partition("<think>")[0]


def extract(text: str, kind: Kind) -> Any:
    """The value of this kind in the last marker that holds one, or None.

    `kind` is a type: int, bool, Decimal, str, list[int], list[str] or a record.
    """
    text = answer_text(text or "")
    markers = _markers(text := plain(text))
    for index in reversed(range(len(markers))):
        marker = markers[index]
        end = markers[index + 1].start() if index + 1 < len(markers) else len(text)
        try:
            value, _ = _read(marker[0], text[marker.end() : end], kind)
        except NotOfKind:
            continue
        except _Hedge:
            return None
        return None if index and _is_alternative(text, markers[index - 1], marker, kind, value) else value
    return None


def _markers(text: str) -> list[re.Match[str]]:
    # Scanning is most of the cost, and a long trace has its first marker near the end.
    lower = text.lower()
    found = [position for hint in _HINTS if (position := lower.find(hint)) >= 0]
    if not found:
        return []
    start = text.rfind("\n", 0, min(found)) + 1 if len(lower) == len(text) else 0
    return list(_MARKER.finditer(text, start))


def _is_alternative(text: str, earlier: re.Match[str], marker: re.Match[str], kind: Kind, value: Any) -> bool:
    """Whether the two markers read "{Result: 3} or {Result: 4}"."""
    try:
        other, rest = _read(earlier[0], text[earlier.end() : marker.start()], kind)
    except (NotOfKind, _Hedge):
        return False
    return other != value and bool(_BETWEEN_ALTERNATIVES.fullmatch(rest))


def _read(marker: str, text: str, kind: Kind) -> tuple[Any, str]:
    """The value at the start of the text, and what follows it."""
    shape = shape_of(kind)
    lead = (_BEFORE_SCALAR if shape in _SCALARS else _BEFORE_LITERAL).match(text)
    start = lead.end() if lead else 0
    if shape in _SCALARS:
        match = _SCALARS[shape].match(text, start)
        if not match or _GLUED.match(text, match.end()):
            raise NotOfKind
        data, end = match[0].strip().rstrip("."), match.end()
        if "\n" in text[:start] and _NUMBERED_LINE.match(text, end):
            raise NotOfKind
    elif text.startswith(("[", "(", "{"), start):
        data, end = parse(text, start)
    else:
        data, end = _unbracketed(text, start, kind, tagged=marker.lower() == "<answer>")
    if shape == "number" and (modulus := _MODULUS.match(text, end)):
        # "2 mod 5" is a value; "7 mod 5" is still to be worked out.
        if not 0 <= coerce(data, Decimal) < int(modulus[1]):
            raise _Hedge
        end = modulus.end()
    if _HEDGE.match(text, end) or _UNFINISHED.match(text, end):
        raise _Hedge
    return coerce(data, kind), text[end:]


def _unbracketed(text: str, start: int, kind: Kind, tagged: bool) -> tuple[Any, int]:
    """`Result: 1, 2, 3` or `{Result: total: 3, fees: 1}`. Only commas or tags tell such a list from prose."""
    match = _UNBRACKETED.match(text, start)
    line = match[0] if match else ""
    words = line.strip().rstrip("*`$")
    words = words if words.endswith("..") else words.removesuffix(".")
    if fields_of(kind):
        return parse("{" + words + "}")[0], start + len(line)
    data, end = parse(f"[{words}]")
    prose = any(not isinstance(word, str) or _PROSE.search(word) for word in data)
    if end != len(words) + 2 or len(data) < (1 if tagged else 2) or prose:
        raise NotOfKind
    return data, start + len(line)
