"""Traces that do not end where their input does: they run on past it, or leave its last steps out."""

import re

_LOOKED_AT = 200_000
# A model may check its steps a few times over. That is no loop, and a higher token limit would let it finish.
_MOST_PASSES, _LAST_LINES = 8, 12
_STEP_NUMBER = re.compile(r"\W{0,4}(?:step )?(\d{1,6})[.):]\D", re.IGNORECASE)
ABRIDGED = re.compile(r"^\W{0,12}(?:\.\.\.|…|⋮|and so on|continu\w+ (?:this|in|like))", re.IGNORECASE | re.MULTILINE)
"""Finds a line that stands for steps which are left out."""


def runs_on(text: str, length: int) -> bool:
    """Whether a text has gone past the end of an input of this length, or round in a loop."""
    lines = [line for line in text[:_LOOKED_AT].split("\n") if line.strip()]
    numbers = [int(match[1]) for match in map(_STEP_NUMBER.match, lines) if match]
    is_stuck = len(set(lines[-_LAST_LINES:])) <= _LAST_LINES / 4
    looping = len(lines) > 2 * length + _LAST_LINES and (is_stuck or len(lines) > _MOST_PASSES * len(set(lines)))
    return looping or max(numbers, default=0) > length + 1


def before_the_gap(text: str, length: int) -> str | None:
    """The steps of a trace up to where it leaves some out, or None if it leaves none out."""
    gap = ABRIDGED.search(text[:_LOOKED_AT])
    numbers = {int(match[1]) for match in map(_STEP_NUMBER.match, text[:_LOOKED_AT].split("\n")) if match}
    return text[: gap.start()] if gap and 0 < len(numbers) < length else None
