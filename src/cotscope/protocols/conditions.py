"""A condition's name: a protocol, its N or K, and a step template."""

import re
from functools import cache
from typing import NamedTuple

from cotscope.errors import UserError, unknown

CHUNKED = ("ssq", "summary", "oracle", "history", "filler", "foreign")
NO_TEMPLATE = {"direct": "it forbids steps", "tot": "it must find its own steps", "got": "it must find its own steps"}
MAX_VOTES = 100

_SPELLINGS = ("direct", "cot", "tot", "got", *(f"{name}-N" for name in CHUNKED), "vote-K")
_NAME = re.compile(rf"(?:(direct|cot|tot|got)|({'|'.join(CHUNKED)}|vote)-([1-9]\d{{0,5}}))(?:\+([\w-]+))?", re.ASCII)


class Condition(NamedTuple):
    protocol: str
    n: int | None = None
    template: str | None = None

    def __str__(self) -> str:
        return self.protocol + (f"-{self.n}" if self.n else "") + (f"+{self.template}" if self.template else "")

    @property
    def chunks(self) -> int:
        return self.n if self.n and self.protocol in CHUNKED else 1


@cache
def parse_condition(name: str) -> Condition:
    if not (match := _NAME.fullmatch(name)):
        raise UserError(
            f"{unknown('condition', name, _SPELLINGS)} N and K are 1 or more, as in ssq-5 or ssq-5+correct."
        )
    condition = Condition(match[1] or match[2], int(match[3]) if match[3] else None, match[4])
    if condition.template and condition.protocol in NO_TEMPLATE:
        reason = NO_TEMPLATE[condition.protocol]
        raise UserError(
            f'"{name}": {condition.protocol} takes no template, since {reason}. Use "{condition.protocol}".'
        )
    if condition.protocol == "vote" and (condition.n or 0) > MAX_VOTES:
        raise UserError(f'"{name}": vote takes at most {MAX_VOTES} samples.')
    return condition
