"""The last JSON object of a reply that holds a path, even where the model wrote it badly."""

import re
from collections import deque
from collections.abc import Sequence
from typing import Any

from cotscope.parsing.json_repairs import is_as_written, repaired, without_comments
from cotscope.parsing.literals import plain
from cotscope.parsing.values import JSON

_OPENING = re.compile(r"""\{\s*+(?:["'“‘]|//|\w[\w ]{0,60}+:)""")
_STRING_OR_BRACE = re.compile(r""""(?>(?:[^"\\]|\\.)*)"|[{}]""", re.DOTALL)
_GOES_ON = re.compile(r"""(?:[\[,]|["']:)\s*\Z""")
# As when a reply repeats the format that it was asked for.
_PLACEHOLDER = r"\s*(?:<[a-zA-Z][\w ]*>|\.\.\.|…)\s*[,}]"
# Each broken object takes time in proportion to the text before it. Of more than this many, only the last are read.
_MOST_BROKEN = 1000
_LONGEST_BROKEN = 20_000


def last_at_path(text: str, path: Sequence[str]) -> Any:
    """None if there is no such object, or if the last one cannot be read: an earlier one is a draft.

    A key in another letter case serves only where the reply never has it as it is written in the path.
    """
    path = [_as_spelled(name, text) for name in path]
    names_it = re.compile(f"{_key(path[0] if path else '')}(?!{_PLACEHOLDER})")
    value, broken, end, left_open = None, "", 0, False
    failures = 0
    while opening := _OPENING.search(text, end):
        start, end = opening.start(), opening.start() + 1
        if left_open and _GOES_ON.search(text, max(0, start - 40), start):
            continue
        try:
            found, end = JSON.raw_decode(text, start)
            value, broken = _follow(found, path), ""
        except (LookupError, TypeError):
            continue
        except (ValueError, RecursionError):
            closed = _closing(text, start)
            if names_it.search(text, start, closed or start + _LONGEST_BROKEN):
                value, broken, end, left_open = None, text[start : closed or start], closed or end, not closed
            failures += 1
            if failures == _MOST_BROKEN and (last := _start_of_the_last(text, end)) > end:
                value, broken, end = None, "", last
    return _from_broken(broken, path) if broken else value


def _start_of_the_last(text: str, start: int) -> int:
    """Where the last objects that may still be read begin."""
    return min(deque((opening.start() for opening in _OPENING.finditer(text, start)), _MOST_BROKEN), default=start)


def _key(name: str) -> str:
    return rf"""(?<!\w){re.escape(name)}["'”’]?\s*:"""


def _as_spelled(name: str, text: str) -> str:
    quoted = (re.findall(rf"""["']({re.escape(name)})["']\s*:""", text, flags) for flags in (0, re.IGNORECASE))
    return next((found[-1] for found in quoted if found), name)


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for piece in _STRING_OR_BRACE.finditer(text, start, start + _LONGEST_BROKEN):
        depth += {"{": 1, "}": -1}.get(piece[0], 0)
        if not depth:
            return piece.end()
    return None


def _follow(value: Any, path: Sequence[str]) -> Any:
    for name in path:
        value = value[int(name)] if isinstance(value, list) and name.lstrip("-").isdecimal() else value[name]
    return value


def _from_broken(text: str, path: Sequence[str]) -> Any:
    text = without_comments(plain(text))
    try:
        whole = repaired(text)
        value = _follow(whole, path)
    except (LookupError, TypeError):
        # It may be a wrapper, as in {Result: {"total": 5}}.
        return last_at_path(text[1:], path)
    # An index names no place in the text, so its whole list is checked.
    keys = max((count for count, name in enumerate(path, 1) if not name.lstrip("-").isdecimal()), default=0)
    after_the_key = re.split(_key(path[keys - 1]), text)[1:] if keys else [text]
    return value if any(is_as_written(_follow(whole, path[:keys]), rest) for rest in after_the_key) else None
