"""A malformed JSON object through a library that repairs it, with no number rounded and no value made up."""

import re
from typing import Any

from cotscope.parsing.values import to_json

_STRING_OR_COMMENT = re.compile(
    r"""("(?>(?:[^"\\]|\\.)*)"|'[^'\n]*+'(?=\s*+[:,}\]]))|/\*.{0,2000}?\*/|(?<=[\s\d,"\]])(?://|\#[ ])[^\n}]*+""",
    re.DOTALL,
)
# The library would round numbers, and drop what it cannot place. So these pass through it as words.
_NUMBER = re.compile(r"(?<=:)\s*+[-+$]*+\d++(?:[,.] ?\d+)*|[-+.]*+\d+")
_STAND_IN = re.compile(r"Q(\d+)Q")
_PUNCTUATION = r"""[\s"'\[\]{},:\\]"""
_VALUE_ENDS = r"""[ \t"'\]]*(?:[}\n]|,(?!\s*(?:\.\.|…)))"""


def repaired(text: str) -> Any:
    """Every number comes back as the text that it was."""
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

    return restored(loads(_NUMBER.sub(stand_in, text)))


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda piece: piece[1] or "", text)


def is_as_written(value: Any, text: str) -> bool:
    """Whether the text begins with this value, sign for sign but for punctuation, and then ends it."""
    signs = re.sub(_PUNCTUATION, "", to_json(value))
    if not signs:
        return value in ([], {}) and bool(re.match(r"\s*[\[{]\s*[]}]", text))
    pattern = "".join(f"{_PUNCTUATION}*+{re.escape(sign)}" for sign in signs) + _VALUE_ENDS
    return bool(re.match(pattern, text, re.IGNORECASE))
