"""Tell a model's reasoning from what it says, where both stand in one text."""

import re
from functools import lru_cache

_OPENS = r"<think(?:ing)?>|\[THINK\]|<\|channel\|>analysis|<\|channel>thought"
_CLOSES = r"</think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>|assistantfinal|<channel\|>"
_QUOTE = "[`'\"‘’“”]"
# Some servers drop gpt-oss's special tokens, and leave only their words.
_BARE_OPENING = r"\A\s*+analysis(?=[A-Z])"


def _unquoted(tags: str) -> str:
    return rf"(?:(?<!{_QUOTE})(?:{tags})|(?:{tags})(?!{_QUOTE}))"


_ANY_OPENING = re.compile(f"{_unquoted(_OPENS)}|{_BARE_OPENING}")
_ANY_CLOSING = re.compile(_unquoted(_CLOSES))
_FIRST_OPENING = re.compile(rf"\s*+(?:<\|start\|>assistant)?(?:{_OPENS})|{_BARE_OPENING}")
_CODE = re.compile(r"```.*?```|`[^`\n]{1,200}`", re.DOTALL)
_IN_A_SENTENCE = re.compile(rf"(?<=[^\s.!?] )(?:{_CLOSES})|(?:{_CLOSES})(?= [a-z]|[.,;:)](?:\s|\Z))")


@lru_cache(maxsize=16)
def answer_text(text: str) -> str:
    """The part of a reply in which an answer may be looked for. Whatever could be reasoning is left out."""
    # R1 templates put the opening tag in the prompt, so only the closing one appears.
    parts = _ANY_CLOSING.split(text)
    # A closing tag that closes nothing may follow the answer.
    said = next((part for part in reversed(parts[1:]) if part.strip()), parts[-1])
    return _ANY_OPENING.split(said, maxsplit=1)[0]


def split_thought(text: str) -> tuple[str, str]:
    """The reasoning that a reply begins with, and the rest. Whatever could be text is kept in the rest.

    That suits a summary or notes, which may well quote a tag.
    """
    closing = _ANY_CLOSING.search(text)
    is_opened = bool(_FIRST_OPENING.match(text))
    if not closing:
        return (text, "") if is_opened else ("", text)
    unmentioned = _IN_A_SENTENCE.sub(_blank, _CODE.sub(_blank, text))
    real = _ANY_CLOSING.search(unmentioned)
    if is_opened:
        end = (real or closing).end()
    else:
        end = real.end() if real and not _ANY_OPENING.search(text, 0, real.start()) else 0
    return text[:end], text[end:]


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
