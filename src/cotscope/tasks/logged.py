"""The task of a log that names none: all that is known is each prompt, its target and perhaps its length."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from random import Random
from typing import Any

from cotscope.core.extraction import extract
from cotscope.core.values import Kind
from cotscope.errors import UserError
from cotscope.tasks.base import Task
from cotscope.tasks.loading.inputs import read_value


class Asked(str):
    """A prompt. Its length is 0 where the log gives none."""

    truth: Any = None
    length = 0


class LoggedTask(Task[Asked]):
    """A task that is made of a log's prompts and targets. The type of its answers is the narrowest that fits them."""

    question = ""
    can_be_asked = False

    def __init__(self, name: str, targets: Sequence[Any]) -> None:
        self.name = name
        self.kind = next(kind for kind in _kinds(targets) if all(_as(kind, one) is not None for one in targets))

    def asked(self, prompt: str, target: Any, length: int) -> Asked:
        given = Asked(prompt)
        given.truth, given.length = self.normal(_as(self.kind, target)), length
        return given

    def instance(self, rng: Random, length: int) -> Asked:
        raise UserError("a log has no inputs but its own.")

    def truth(self, given: Asked) -> Any:
        return given.truth

    def length(self, given: Asked) -> int:
        return given.length

    def inline(self, given: Asked) -> str:
        return given

    def normal(self, value: Any) -> Any:
        return value.strip().casefold() if isinstance(value, str) else value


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
