"""Lists and records as models write them: JSON, Python, LaTeX, or with no quotes at all."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cotscope.parsing.values import NotOfKind

_CLOSER = {"[": "]", "(": ")", "{": "}"}
_MAX_DEPTH = 12
_QUOTED = re.compile(r"""\s*+(?:"((?>(?:[^"\\\n]|\\.)*))"|'((?>(?:[^'\\\n]|\\.)*))')""")
_BARE = re.compile(r"[^\[\](){},]*+")
_BARE_KEY = re.compile(r"[^\[\](){},:=]*+")
_SPACE = re.compile(r"\s*+")
_OPENER = re.compile(r"[\[{]")
_ELISION = re.compile(r"\.\.|…|\\[lc]?dots|^etc\b")
_LATEX_TEXT = re.compile(r"\\(?:text\w{0,4}|math\w{2,4}|operatorname)\s?\{((?>(?:[^{}]|\{,\})*))\}")
_LATEX_NOISE = re.compile(r"\\(?:left|right|quad|displaystyle)\b|\\[,;! ()\[\]]|\\(?=[{}$_])")
_THIN_SPACE = re.compile(r"(?<=\d)[\u202f\u2009\u00a0](?=\d{3})")
_TYPOGRAPHY = str.maketrans("−–‘’“”：\u00a0０１２３４５６７８９－．［］，", "--''\"\": 0123456789-.[],")


def plain(text: str) -> str:
    """The text without LaTeX's wrappers and with plain signs and quotes."""
    if not text.isascii():
        text = _THIN_SPACE.sub("", text).translate(_TYPOGRAPHY)
    if "\\" in text:
        text = _LATEX_NOISE.sub("", _LATEX_TEXT.sub(r"\1", _LATEX_TEXT.sub(r"\1", text))).replace(",~", ", ")
    return text.replace("{,}", ",")


def parse(text: str, start: int = 0, depth: int = 0) -> tuple[Any, int]:
    """The literal that begins at `start`, with every leaf left as text, and where it ends."""
    position = _skip(text, start)
    opener = text[position : position + 1]
    if opener not in _CLOSER:
        return _leaf(text, position, _BARE)
    if depth > _MAX_DEPTH:
        raise NotOfKind("nested too deeply")
    keys: list[str] = []
    members: list[Any] = []
    position = _skip(text, position + 1)
    while not text.startswith(_CLOSER[opener], position):
        if opener == "{":
            key, position = _leaf(text, position, _BARE_KEY)
            if not text.startswith((":", "="), position) or key in keys[-50:]:
                raise NotOfKind("a field has no value, or two")
            keys.append(key)
            position += 1
        member, position = parse(text, position, depth + 1)
        members.append(member)
        position = _skip(text, position)
        if text.startswith(",", position):
            position = _skip(text, position + 1)
        elif not text.startswith(_CLOSER[opener], position):
            raise NotOfKind("not closed")
    return (dict(zip(keys, members, strict=True)) if opener == "{" else members), position + 1


def literals(line: str) -> Iterator[Any]:
    """Every outermost list or record in a short text."""
    position = 0
    while opener := _OPENER.search(line, position):
        try:
            literal, position = parse(line, opener.start())
        except NotOfKind:
            position = opener.end()
        else:
            yield literal


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _leaf(text: str, position: int, bare: re.Pattern[str]) -> tuple[str, int]:
    match = _QUOTED.match(text, position)
    if match:
        word = match[1] if match[1] is not None else match[2]
        return _unescape(word), _skip(text, match.end())
    match = bare.match(text, position)
    word = match[0].strip().strip("*`") if match else ""
    if not match or not word or _ELISION.search(word) or word[0] in "'\"<":
        raise NotOfKind("an element is missing or elided")
    return word, match.end()


def _unescape(word: str) -> str:
    if word in ("...", "…"):
        raise NotOfKind("an element is elided")
    if "\\" not in word:
        return word
    try:
        return json.loads('"' + word.replace("\\'", "'") + '"').encode(errors="replace").decode()
    except ValueError:
        return word
