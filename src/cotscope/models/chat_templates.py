"""A model's chat template, made to give the same text on every day."""

import re
from datetime import date

_TODAY = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_PINNED_DAY = date(2026, 1, 1)


def pinned(template: str) -> str:
    """Thinking is turned off as well, since steps that are taken there can be neither probed nor kept in a history."""
    template = _TODAY.sub(lambda call: f'"{_PINNED_DAY.strftime(call[2])}"', template)
    return "{%- set enable_thinking = false -%}" + template if "enable_thinking" in template else template
