"""The task of a log that names none: all that is known is each prompt, its target and perhaps its length."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from random import Random
from typing import Any

from cotscope.core.extraction import extract
from cotscope.core.values import Kind
from cotscope.errors import UserError
from cotscope.tasks.base import Task
from cotscope.tasks.loading.inputs import read_value

# A letter, and perhaps its words, unless those name another letter.
_CHOICE = re.compile(r"\(?([A-Za-z])(?:\)?|[).:] (?!.*\b(?:[a-z]\)|[B-HJ]\b)|.+\bA\b).*)")
_LATEX_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_FRACTION = re.compile(r"-?\d{1,30}(?:/[1-9]\d{0,30}|\.\d{1,30})")


class Asked(str):
    """A prompt. Its length is 0 where the log gives none."""

    truths: Sequence[Any] = ()
    """Each of these is right."""
    length = 0


class LoggedTask(Task[Asked]):
    """A task that is made of a log's prompts and targets. The type of its answers is the narrowest that fits them."""

    question = ""
    can_be_asked = False

    def __init__(self, name: str, targets: Sequence[Any]) -> None:
        self.name = name
        self.kind = next(kind for kind in _kinds(targets) if all(_as(kind, one) is not None for one in targets))
        self._has_fractions = any(re.search(r"\d ?/ ?\d|frac\{", str(one)) for one in targets)
        self._are_choices = all(re.fullmatch(r"\(?[A-Za-z]\)?", str(one).strip()) for one in targets)

    def asked(self, prompt: str, targets: Sequence[Any], length: int) -> Asked:
        given = Asked(prompt)
        given.truths, given.length = [self.normal(_as(self.kind, one)) for one in targets], length
        return given

    def instance(self, rng: Random, length: int) -> Asked:
        raise UserError("a log has no inputs but its own.")

    def truth(self, given: Asked) -> Any:
        return given.truths[0]

    def length(self, given: Asked) -> int:
        return given.length

    def inline(self, given: Asked) -> str:
        return given

    def normal(self, value: Any) -> Any:
        """Text is caseless, a choice is its letter, and a fraction is in its lowest terms."""
        if not isinstance(value, str):
            return value
        text = value.strip()
        choice = _CHOICE.fullmatch(text) if self._are_choices else None
        number = _as_fraction(text) if self._has_fractions else None
        return (choice[1] if choice else number or text).casefold()


def _as_fraction(text: str) -> str | None:
    latex = _LATEX_FRACTION.fullmatch(text.strip("$"))
    number = "{}{}/{}".format(*latex.groups()) if latex else text.replace(" / ", "/")
    return str(Fraction(number)) if _FRACTION.fullmatch(number) else None


def _kinds(targets: Sequence[Any]) -> list[Kind]:
    lists = all(isinstance(one, list) or str(one).lstrip().startswith("[") for one in targets)
    return [list[int], list[Decimal], list[str], str] if lists else [int, Decimal, bool, str]


def _as(kind: Kind, target: Any) -> Any:
    """A target may be a worked solution that ends in a marker, as those of GSM8K are."""
    if isinstance(target, str) and (marked := extract(target, kind)) is not None:
        return marked
    if kind is str:
        return str(target)
    with suppress(UserError):
        return read_value(target, kind)
    return None
