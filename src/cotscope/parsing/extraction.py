"""σ_φ: read the value that a reply marks as its result, and never guess one.

Each marker is read only as far as the next, and every pattern is possessive or bounded, so time is linear.
A repeated group is made atomic instead, since Python before 3.11.5 matches a possessive one wrongly.
"""

import re
from decimal import Decimal
from typing import Any

from cotscope.parsing.literals import parse, plain
from cotscope.parsing.thoughts import answer_text
from cotscope.parsing.values import NUMBER, Kind, NotOfKind, coerce, fields_of, shape_of

_MARKER = re.compile(
    r"""
      \\(?:boxed|fbox)\s?\{
    | <answer>
    | (?<![a-z0-9])(?<![a-z0-9]_)(?<!partial[ ])(?<!intermediate[ ])(?:result|answer)[*_`'"} ]{0,8}+:
    | (?<![a-z0-9])(?<![a-z0-9]_)(?-i:Result|RESULT)[*_`'"} ]{0,8}+=   # `result = 0` is code
    | (?<=\{)result[ ](?![ :=])
    | ^[#* ]{0,8}+(?:final[ ])?(?:result|answer)[* \r]{0,8}+$
    | ^\#{4}(?=[ ]{0,8}+(?:\[[^\n]*+|[^\s#]++)\s*+\Z)   # a last line that holds the value alone
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_HINTS = ("result", "\\boxed", "\\fbox", "answer", "####")
_FENCE = r"```\w{0,12}+\r?\n"
_BEFORE_SCALAR = re.compile(rf"""(?>(?:{_FENCE}|[\s*_`'"{{}}$])*)""")
_BEFORE_LITERAL = re.compile(rf"""(?>(?:{_FENCE}|[\s*_`$}}]|['"](?=[\[({{]))*)""")
_ARGUMENT = r"\{(?:[^\n{}]|\{[^\n{}]{0,80}+\}){0,80}\}"
# Text ends at a brace or a quote, unless that is LaTeX's or an apostrophe.
_IN_TEXT = rf"""(?:\\[a-z]{{1,12}}+|[\^_])(?:{_ARGUMENT}){{1,2}}|(?<=\w)'(?=\w)|[^\n{{}}<>*`'"]"""
_SCALARS = {
    "number": re.compile(rf"(?>{NUMBER})", re.ASCII),
    "truth": re.compile("true|false", re.IGNORECASE),
    "text": re.compile(rf"""(?>(?:{_IN_TEXT}|(?<=s)'(?=[ ]\w))+)"""),
}
# "No idea", "yes/no" and "yes, it is false" are no answers.
_YES_OR_NO = re.compile(r"\b(?:(yes)|no)\b(?![ ]*+[-/|\w]|.{0,200}\b(?:yes|no|true|false)\b)", re.IGNORECASE)
_QUOTED_TEXT = re.compile(rf"(?>(?:{_IN_TEXT})+)")
_DRESS = r"""[ \t*_`'"$]*+"""
_VALUE = r"(?:[-+]?\.?\d|true\b|false\b|\[)"
_GLUED = re.compile(r"[^\W_]|[%?^]|_\d|[.,]\d|\.\.|\(\d|[ ]?(?:[√π∞]|\\(?![pb]?mod|end\b|q?quad|newline)[a-z%])")
_LABEL = re.compile(r"[a-z][a-z _]{0,40}+[=:]", re.IGNORECASE)
# A number, a truth value, a formula or a list, as opposed to a placeholder, a name or the first line of some steps.
_ANY_VALUE = re.compile(
    r"""[\s*_`'"{}$]*+(?!\d++[.)][ ]++\S)
      (?:[-+]?(?:\.?\d|[√π∞]|\\(?:[dt]?frac|sqrt|pi|infty)\b)|(?:true|false)\b|\[[ ]*+[-\d'"])""",
    re.IGNORECASE | re.VERBOSE,
)
_SPELLED_OUT = re.compile(r"""[\s*_`$]*+(['"])(\w++)\1(?![ ]*+,)""")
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
      {_DRESS}(?:[-+×÷x%=±^≡≈]|\\times|\\cdot|\\equiv|->|→)[ ({{]*+(?:-?\d++(?![ ]?[a-ln-z])|[\[√π]|\\[a-z])
    | (?<=\d)[ ](?:hundred|thousand|[mb]illion|trillion|squared|cubed|and[ ]a[ ]half)\b
    | (?<=[eE]){_DRESS}if\b   # "True if the count is even" repeats the instruction
    """,
    re.VERBOSE,
)
# In a box there is no prose, so any sign after a number begins a formula.
_MORE_IN_THE_BOX = re.compile(r"[ ]*+(?:[-+*/×÷·±!]|\\(?:times|cdot|div|pm))")
_IN_WORDS = re.compile(r"\b(?:the|my|our)[ ](?:(?:final|correct|right)[ ])?answer[ ]is\b[ ]?:?", re.IGNORECASE)
# What may follow a value that stands with no marker: "7." ends a sentence, and "7 less than that" is no answer.
_END_OF_REPLY = re.compile(r"""[\s*_`'"$.!]*+""")
_END_OF_CLAUSE = re.compile(r"""[*_`'"$]*+(?:[ ]*+(?:[.!]|$)|,?[ ](?:because|since|as)\b)""", re.MULTILINE)
_BETWEEN_ALTERNATIVES = re.compile(r"""(?:</answer>)?[\s*_`'"$},]*+(?:or|and)[\s*_`'"${]*+""", re.IGNORECASE)
_BETWEEN_BOXES = re.compile(r"[ $}]*+[,;][ $]*+")
_NUMBERED_LINE = re.compile(r"[.)] ++\S")
_PROSE = re.compile(r"^(?:or|and|as) | .* |:")
_SECOND_THOUGHT = re.compile(r"\b(?:wait|but|however|actually|no|hmm+)\b|\?", re.IGNORECASE)
_OPENS = re.compile(r"[\s`]*+(?:json\s)?[\[{]")
_UNBRACKETED = re.compile(r"[^\n{}<]*+")


class _Hedge(Exception):
    """The marker offers several values, or a sum still to be done. No earlier marker may then stand in for it."""


def extract(text: str, kind: Kind, *, letters: bool = False) -> Any:
    """The value in the last marker that holds one, or None if that is not of this kind.

    `kind` is a type: int, bool, Decimal, str, list[int], list[str] or a record. With `letters`, a list's elements are
    single characters, so that 'dcba' is a list too. A reply with no such marker may be the value alone, or end in
    "The answer is …".
    """
    text = answer_text(text or "")
    text = plain(text)
    markers = _markers(text)
    for index in reversed(range(len(markers))):
        marker = markers[index]
        end = markers[index + 1].start() if index + 1 < len(markers) else len(text)
        held = text[marker.end() : end]
        if letters and (word := _SPELLED_OUT.match(held)) and not _BETWEEN_ALTERNATIVES.match(held, word.end()):
            return list(word[2])
        try:
            value, rest = _read(marker[0], held, kind)
        except NotOfKind:
            if _ANY_VALUE.match(held, _label_end(marker[0], held)):
                return None
            continue
        except _Hedge:
            return None
        if not rest and end == len(text) and shape_of(kind) in ("number", "text") and _is_left_open(text, marker):
            # The reply broke off, and the value may have had more digits.
            return None
        return None if index and _is_alternative(text, markers[index - 1], marker, kind, value) else value
    if kind is bool and markers and _YES_OR_NO.search(text):
        # Only where no marker says True or False, since "No, it is not odd" may well mean True.
        return extract(_YES_OR_NO.sub(lambda word: "true" if word[1] else "false", text), kind)
    return _unmarked(text, kind)


def _unmarked(text: str, kind: Kind) -> Any:
    """The value of a reply that is nothing else, or whose last sentence is such as "So the answer is 7."."""
    last_line = text.rstrip().rpartition("\n")[2]
    *before, said = _IN_WORDS.split(last_line)
    if before and re.search(r"\b(?:if|whether|not|unless|suppose|maybe|perhaps)\b[^.]*\Z", before[-1], re.IGNORECASE):
        return None
    # Any words at all could pass for a text, or for a list without brackets.
    if not before and (shape_of(kind) == "text" or (shape_of(kind) not in _SCALARS and not _OPENS.match(text))):
        return None
    said = said if before else text
    if kind is bool:
        said = _YES_OR_NO.sub(lambda word: "true" if word[1] else "false", said)
    try:
        value, rest = _read("", said, kind)
    except (NotOfKind, _Hedge):
        return None
    if not before:
        return value if _END_OF_REPLY.fullmatch(rest) else None
    return value if _END_OF_CLAUSE.match(rest) and not _SECOND_THOUGHT.search(rest) else None


def _is_left_open(text: str, marker: re.Match[str]) -> bool:
    has_a_brace = _is_box(marker[0]) or text.endswith("{", 0, marker.start())
    return has_a_brace and "}" not in text[marker.start() :]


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
    boxes = _is_box(earlier[0]) and _is_box(marker[0]) and _BETWEEN_BOXES.fullmatch(rest)
    return other != value and bool(boxes or _BETWEEN_ALTERNATIVES.fullmatch(rest))


def _is_box(marker: str) -> bool:
    return marker.startswith("\\")


def _label_end(marker: str, text: str) -> int:
    """A box may name its value, as in "count = 9"."""
    return label.end() if _is_box(marker) and (label := _LABEL.match(text)) else 0


def _read(marker: str, text: str, kind: Kind) -> tuple[Any, str]:
    """The value at the start of the text, and what follows it."""
    shape = shape_of(kind)
    if shape in ("number", "truth", "list"):
        text = text[_label_end(marker, text) :]
    lead = (_BEFORE_SCALAR if shape in _SCALARS else _BEFORE_LITERAL).match(text)
    start = lead.end() if lead else 0
    if shape in _SCALARS:
        is_quoted = shape == "text" and text.endswith("'", 0, start)
        match = (_QUOTED_TEXT if is_quoted else _SCALARS[shape]).match(text, start)
        if not match or _GLUED.match(text, match.end()):
            raise NotOfKind
        if marker == "####" and shape == "text":
            raise NotOfKind  # as likely a heading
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
    is_formula = shape == "number" and _is_box(marker) and _MORE_IN_THE_BOX.match(text, end)
    if is_formula or _HEDGE.match(text, end) or _UNFINISHED.match(text, end):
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
