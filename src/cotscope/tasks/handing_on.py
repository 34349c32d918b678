"""The one check of a carry, of notes and of a summary, before any later call depends on it.

Each must be whole, of the right shape, and no refusal. One that fails is asked again, where the protocol allows that.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from cotscope.parsing.non_answers import is_refusal, is_stand_in, refers_back, says_nothing
from cotscope.parsing.values import NotOfKind, coerce
from cotscope.replies import Reading

_MENTIONED_TAG = re.compile(r"""[`'"]</?notes>[`'"]|<notes>(?:\W{0,3}(?:and|\.\.\.|…|/|,)\W{0,3})</notes>""", re.I)
_WRAPPING = re.compile(r"\A\W*?(?:<\w+>|(?:new |updated )?summary\W{0,2}:)|</\w+>\s*+\Z", re.IGNORECASE)
_OPENING = re.compile("<notes>", re.IGNORECASE)
_FRESH_OPENING = re.compile(r"(?:^\W*?|</notes>[^<]{0,200}?)<notes>", re.IGNORECASE | re.MULTILINE)
_CLOSING = re.compile("</notes>", re.IGNORECASE)
# A number, the stem of a word, or one character of a script that has no spaces.
_TERM = re.compile(r"\d+|[\u0e00-\u0fff\u3040-\ud7af]|\b[^\W\d_]{3,5}")
_COMMON = frozenset(re.findall(r"\w+", "the and for not but you are was has have this that with there notes summa"))
_A_SENTENCE = 6


def checked_state(state: Any, earlier: Any, start: Any, may_drop_keys: bool = False, part: str = "") -> Reading:
    """The state that a reply gives, if it can follow the `earlier` one.

    The very first state, `start`, sets its shape. `part` is the text that the reply was to take in.
    """
    if state is None or _is_an_error(state, earlier):
        return Reading(failure="unparsed")
    if not (isinstance(state, str) and isinstance(earlier, str)):
        return Reading(state) if _fits(state, earlier, start, may_drop_keys) else Reading(failure="unparsed")
    failure = None if state == earlier else _fault_in_text(_WRAPPING.sub("", state), earlier, start, part)
    return Reading(failure=failure) if failure else Reading(state)


def notes_in(text: str) -> str | None:
    """What stands between the tags, or the whole text if it has none. None where the notes are never closed.

    A tag that is only spoken of is text. Of several pairs of tags the last one counts alone only if it rewrites the
    others. In doubt the longer reading is taken, which loses nothing.
    """
    masked = _MENTIONED_TAG.sub(lambda tag: " " * len(tag[0]), text)
    closings = [tag.start() for tag in _CLOSING.finditer(masked)]
    first = _OPENING.search(masked, 0, closings[-1] if closings else len(masked))
    if not closings:
        return None if first else text.strip() or None
    starts = [tag.end() for tag in _FRESH_OPENING.finditer(masked, 0, closings[-1])] or [first.end() if first else 0]
    last = text[starts[-1] : closings[-1]]
    if first and closings[0] < starts[-1] and not _keeps(last, text[first.end() : closings[0]]):
        return text[first.end() : closings[-1]].strip()
    return last.strip() or None


def _fault_in_text(text: str, earlier: Any, start: Any, part: str) -> str | None:
    """Why notes or a summary cannot stand in for all that came before, if they cannot."""
    if is_refusal(text):
        return "refused"
    if earlier == start or says_nothing(str(earlier)):
        # Where the list has held nothing of note so far, "none" is a fair state. "Unchanged" is not.
        return "unparsed" if is_stand_in(text) and not re.search(r"\A\W*no|\d", text, re.IGNORECASE) else None
    if says_nothing(text) or (refers_back(text) and not _keeps(text, str(earlier))):
        return "unparsed"
    # This needs no English: a text that has nothing in common with what it was written from is about something else.
    had_content = re.search(r"\d", str(earlier)) or len(_terms(str(earlier))) >= _A_SENTENCE
    is_unrelated = not re.search(r"\d", text) and _terms(text).isdisjoint(_terms(f"{earlier} {part}"))
    return "unparsed" if had_content and is_unrelated else None


def _terms(text: str) -> set[str]:
    return set(_TERM.findall(text.casefold())) - _COMMON


def _keeps(text: str, earlier: str) -> bool:
    """Whether a text repeats at least half of an earlier one's words and numbers."""
    terms = _terms(earlier)
    return len(terms & _terms(text)) >= len(terms) / 2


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
    if isinstance(value, list):
        before = earlier if isinstance(earlier, list) else []
        if (before and not value and not may_drop_keys) or any(map(_is_a_stand_in, _new_in(value, before))):
            return False
    if value != earlier and isinstance(value, str) and _is_a_stand_in(value):
        return False
    return like is None or isinstance(value, type(like))


def _new_in(members: list[Any], earlier: list[Any]) -> list[Any]:
    return [member for member in members if (member is None or isinstance(member, str)) and member not in earlier]


def _is_a_stand_in(value: str | None) -> bool:
    return value is None or value.strip() in ("...", "…") or is_stand_in(value)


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
