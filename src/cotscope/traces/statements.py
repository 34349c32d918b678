"""Where a transcript states a value word for word."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from cotscope.messages import Message, text_of
from cotscope.parsing.values import to_json
from cotscope.tasks.transcripts import Transcript

# A shorter value occurs by accident.
_SHORTEST = 3
_COMMON = ("yes", "true", "false", "none")
_STEM, _SMALL_WORDS = 5, ("the", "and", "for")
_NUMBER_IN_WORDS = re.compile(
    r"\b(?:hundred|thousand|[mb]illion|dozen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b|\d ?k\b", re.I
)


class Statements:
    """The text of a transcript, by turn. The instructions that it opens with are turn 0."""

    def __init__(self, transcript: Transcript) -> None:
        self.texts = [text_in(turn) for turn in (transcript.system, *transcript.turns)]

    def last_turn_with(self, value: Any) -> int | None:
        pattern = pattern_for(value)
        if pattern is None:
            return None
        return next((turn for turn in reversed(range(len(self.texts))) if pattern.search(self.texts[turn])), None)

    def before(self, value: Any) -> list[str]:
        """The turns up to the last statement of this value."""
        turn, pattern = self.last_turn_with(value), pattern_for(value)
        if turn is None or pattern is None:
            return []
        *_, last = pattern.finditer(self.texts[turn])
        return [*self.texts[:turn], self.texts[turn][: last.start()]]


def text_in(messages: Iterable[Message]) -> str:
    return "\n".join(map(text_of, messages))


def may_say_otherwise(text: str, value: Any) -> bool:
    """Whether a text that lacks a value word for word shows a sign of holding it in another form."""
    if type(value) in (int, Decimal):
        digits = to_json(Decimal(abs(value)).normalize()).replace(".", "")
        return bool(_NUMBER_IN_WORDS.search(text) or re.search(rf"(?<!\d){'[ .,_]?'.join(digits)}(?!\d)", text))
    stems = [word[:_STEM] for word in re.findall(r"[^\W_]+", str(value).casefold()) if len(word) >= _SHORTEST]
    return any(re.search(rf"\b{re.escape(stem)}", text.casefold()) for stem in stems if stem not in _SMALL_WORDS)


def pattern_for(value: Any) -> re.Pattern[str] | None:
    """Finds the value as a whole word, in any letter case, and a number with or without commas and trailing zeros.

    None for a value that would be found by accident.
    """
    text = (value if isinstance(value, str) else to_json(value)).strip()
    if type(value) in (int, Decimal):
        whole, _, decimals = to_json(Decimal(abs(value)).normalize()).partition(".")
        text = whole + decimals
        words = ",?".join(whole) + (rf"\.{decimals}0*" if decimals else r"(?:\.0+)?")
        words = rf"(?<!\d[.,]){words}(?![.,]\d)"
    else:
        words = r"\s+".join(map(re.escape, text.split()))
    if value is None or len(text) < _SHORTEST or text.lower() in _COMMON:
        return None
    return re.compile(rf"(?<!\w){words}(?!\w)", re.IGNORECASE)
