"""Keep the keys that are sent to a server out of messages and stored replies."""

import re
from collections.abc import Mapping

_BLANK = "[API key]"
# A shorter key is blanked only as a word of its own.
_SHORTEST = 8
_FOR_A_KEY = re.compile("auth|key|token|secret|password|cookie|credential", re.IGNORECASE)
# Letters with digits, or a long run of letters in mixed case. "anything" and "sk-no-key-required" are mere words.
_RANDOM = re.compile(rf"(?=.*\d)(?=.*[A-Za-z]).{{{_SHORTEST}}}|(?=.*[a-z][A-Z]).{{20}}")


class Secrets:
    """An API key, and any that further headers hold."""

    def __init__(self, key: str = "", headers: Mapping[str, str] | None = None) -> None:
        in_headers = [value.split()[-1] for name, value in (headers or {}).items() if _is_a_key(name, value)]
        keys = [one for one in (key, *in_headers) if one]
        self._spellings = sorted({*keys, *(one.replace("/", r"\/") for one in keys)}, key=len, reverse=True)
        self._random = [one for one in self._spellings if _RANDOM.match(one)]

    def out_of_error(self, text: str) -> str:
        for spelling in self._spellings:
            pattern = re.escape(spelling)
            text = re.sub(pattern if len(spelling) >= _SHORTEST else rf"\b{pattern}\b", _BLANK, text)
        return text

    def out_of_reply(self, text: str) -> str:
        """Only a key that no model would write by chance is blanked, since a reply's own words must stay."""
        for spelling in self._random:
            text = text.replace(spelling, _BLANK)
        return text


def _is_a_key(name: str, value: str) -> bool:
    return bool(value.strip() and _FOR_A_KEY.search(name))
