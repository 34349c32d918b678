"""The last JSON object of a reply that holds a path, even where the model wrote it badly."""

import re
from collections.abc import Sequence
from typing import Any

from cotscope.core.values import JSON

_OPENING = re.compile(r"""\{\s*+(?:"|'|\w[\w ]{0,60}+:)""")
_BRACE = re.compile("[{}]")
_COMMENT = re.compile(r"(?<=\s)//[^\n\"]*$", re.MULTILINE)
# The library would round numbers, and drop what it cannot place. So these pass through it as words.
_KEPT_AS_WRITTEN = re.compile(r"(?<=:)\s*+[-+$]*+\d++(?:[,.] ?\d+)*|[-+.]*+\d+|\.{2,}|…")
_STAND_IN = re.compile(r"Q(\d+)Q")
_ELISION = re.compile(r"\.{2,}|…")
# A reply that loops may open a great many objects, or one without end.
_MOST_OBJECTS = 2000
_LONGEST_BROKEN = 20_000


def last_at_path(text: str, path: Sequence[str]) -> Any:
    """None if there is no such object, or if the last one cannot be read: an earlier one is a draft."""
    first_key = re.escape(path[0]) if path else r"\w+"
    names_it = re.compile(rf"""(?<!\w){first_key}["']?\s*:""", re.IGNORECASE)
    value, broken, end = None, "", 0
    for _ in range(_MOST_OBJECTS):
        opening = _OPENING.search(text, end)
        if not opening:
            return _from_broken(broken, path) if broken else value
        start, end = opening.start(), opening.start() + 1
        try:
            found, end = JSON.raw_decode(text, start)
            value, broken = _follow(found, path), ""
        except (LookupError, TypeError):
            continue
        except (ValueError, RecursionError):
            closed = _closing(text, start)
            if names_it.search(text, start, closed or start + _LONGEST_BROKEN):
                value, broken, end = None, text[start : closed or start], closed or end
    return None


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for brace in _BRACE.finditer(text, start, start + _LONGEST_BROKEN):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return None


def _follow(value: Any, path: Sequence[str]) -> Any:
    """A key may be in another letter case."""
    for name in path:
        if isinstance(value, list) and name.lstrip("-").isdecimal():
            value = value[int(name)]
        elif isinstance(value, dict):
            value = value[name] if name in value else {key.lower(): one for key, one in value.items()}[name.lower()]
        else:
            raise TypeError(name)
    return value


def _from_broken(text: str, path: Sequence[str]) -> Any:
    try:
        value = _follow(_repaired(text), path)
    except (LookupError, TypeError):
        # It may be a wrapper, as in {Result: {"total": 5}}.
        return last_at_path(text[1:], path)
    is_incomplete = not value if isinstance(value, str) else _ELISION.search(repr(value))
    return None if is_incomplete else value


def _repaired(text: str) -> Any:
    """The library finds the structure. Every number comes back as the text that it was."""
    from json_repair import loads

    written: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        written.append(match[0])
        return f"Q{len(written) - 1}Q"

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {restored(key): restored(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(restored, value))
        if isinstance(value, str):
            return _STAND_IN.sub(lambda match: written[int(match[1])], value).strip()
        return value

    return restored(loads(_KEPT_AS_WRITTEN.sub(stand_in, _COMMENT.sub("", text))))
