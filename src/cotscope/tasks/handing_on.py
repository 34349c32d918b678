"""The one check of a carry, of notes and of a summary, before any later call depends on it.

Each must be whole, of the right shape, and no refusal. One that fails is asked again, where the protocol allows that.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from cotscope.core.non_answers import is_refusal, refers_back, says_nothing
from cotscope.core.replies import Reading
from cotscope.core.values import NotOfKind, coerce

_MENTIONED_TAG = re.compile(r"""[`'"]</?notes>[`'"]|<notes>(?:\W{0,3}(?:and|\.\.\.|…|/|,)\W{0,3})</notes>""", re.I)
_WRAPPING = re.compile(r"\A\W*?(?:<\w+>|(?:new |updated )?summary\W{0,2}:)|</\w+>\s*+\Z", re.IGNORECASE)
_OPENING = re.compile("<notes>", re.IGNORECASE)
_FRESH_OPENING = re.compile(r"(?:^\W*?|</notes>[^<]{0,200}?)<notes>", re.IGNORECASE | re.MULTILINE)
_CLOSING = re.compile("</notes>", re.IGNORECASE)


def checked_state(state: Any, earlier: Any, start: Any, may_drop_keys: bool = False) -> Reading:
    """The state that a reply gives, if it can follow the `earlier` one. The very first, `start`, sets its shape."""
    if state is None or _is_an_error(state, earlier) or not _fits(state, earlier, start, may_drop_keys):
        return Reading(failure="unparsed")
    if not isinstance(state, str) or state == earlier:
        return Reading(state)
    words = _WRAPPING.sub("", state)
    if is_refusal(words):
        return Reading(failure="refused")
    # Where the list has held nothing of note so far, "none" is a fair state.
    is_emptied = says_nothing(words) and earlier != start and not says_nothing(str(earlier))
    return Reading(failure="unparsed") if is_emptied or refers_back(words) else Reading(state)


def notes_in(text: str) -> str | None:
    """What stands between the tags, or the whole text if it has none. None where the notes are never closed.

    A tag that is only spoken of is text. In doubt the longer reading is taken, which loses nothing.
    """
    masked = _MENTIONED_TAG.sub(lambda tag: " " * len(tag[0]), text)
    closings = [tag.start() for tag in _CLOSING.finditer(masked)]
    first = _OPENING.search(masked, 0, closings[-1] if closings else len(masked))
    if not closings:
        return None if first else text.strip() or None
    start = max((tag.end() for tag in _FRESH_OPENING.finditer(masked, 0, closings[-1])), default=0)
    return text[start or (first.end() if first else 0) : closings[-1]].strip() or None


def _is_an_error(state: Any, earlier: Any) -> bool:
    """Whether it is a record such as {"error": "no data"}, which reports a failure in the state's place."""
    if not isinstance(state, Mapping):
        return False
    new = _caseless(state).keys() - (_caseless(earlier).keys() if isinstance(earlier, Mapping) else set())
    return any(isinstance(_caseless(state)[key], str | Mapping) for key in new & {"error", "refusal"})


def _fits(value: Any, earlier: Any, start: Any, may_drop_keys: bool) -> bool:
    """`earlier` and `start` are the values at the same place in those states, or None where they have none."""
    like = earlier if start is None else start
    if isinstance(like, Mapping):
        return isinstance(value, Mapping) and _has_its_keys(value, earlier, start, may_drop_keys)
    if type(like) in (int, Decimal):
        with suppress(NotOfKind):
            return coerce(value, Decimal) is not None
        return False
    return like is None or isinstance(value, type(like))


def _has_its_keys(record: Mapping[str, Any], earlier: Any, start: Any, may_drop_keys: bool) -> bool:
    now, before, first = (_caseless(one) if isinstance(one, Mapping) else {} for one in (record, earlier, start))
    needed = first if may_drop_keys else first | before
    if not now.keys() >= needed.keys():
        return False
    if not first and any(now[key] is None for key in now.keys() - before.keys()):
        return False
    # A field that starts as null may hold anything, and may be null again.
    shaped = [key for key in now if key not in first or first[key] is not None]
    return all(_fits(now[key], before.get(key), first.get(key), may_drop_keys) for key in shaped)


def _caseless(record: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key).casefold(): value for key, value in record.items()}
