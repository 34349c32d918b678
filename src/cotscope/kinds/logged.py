"""The task of a log that names none: all that is known is each prompt, its target and perhaps its length."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from random import Random
from typing import Any

from cotscope.errors import UserError
from cotscope.grading.items import Graded
from cotscope.kinds.base import TaskKind
from cotscope.parsing.extraction import extract
from cotscope.parsing.literals import plain
from cotscope.parsing.non_answers import cannot_tell, is_refusal
from cotscope.parsing.thoughts import answer_text
from cotscope.parsing.values import Kind
from cotscope.protocols.problem import Problem
from cotscope.replies import Reading
from cotscope.tasks.base import Task
from cotscope.tasks.loading.inputs import read_value

# A letter, and perhaps its words or a reason. A reason may name other letters, but the words of a hedge do too.
_CHOICE = re.compile(
    r"\(?([A-Za-z])(?:\)?|\)?(?:\. |,? (?:because|since|as) )(?!\W*+(?:[Oo]r|[Aa]nd|[Mm]aybe)\b|.*\b[A-J][.)] ).*"
    r"|(?:[).:] |\)?,? [(–—-])(?!.*\b(?:[a-z]\)|[B-HJ]\b)|.+\bA\b).*)"
)
_LETTERS = re.compile(r"[A-Za-z](?:(?:, ?| and |, and )[A-Za-z])+")
_LABELLED = re.compile(r"\(?([A-Z])[).:] (?=\S)")
_CHOICE_AS_TARGET = re.compile(r"\(?[A-Za-z]\)?|[A-J](?:, ?[A-J])+|(?:\([A-J]\)|[A-J][):]) .+", re.DOTALL)
_SPARE_WORDS = 2
_LATEX_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_WITH_COMMA = re.compile(r"-?\d+,(?!\d{3}$)\d+")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,30}|[1-9]\d{0,2}(?:,\d{3}){1,9})(?:\.\d{1,30})?")
_FRACTION = re.compile(r"-?\d{1,30}(?:/[1-9]\d{0,30}|\.\d{1,30})")


class Asked(str):
    """A prompt. Its length is 0 where the log gives none."""

    truths: Sequence[Any] = ()
    """Each of these is right."""
    length = 0


class LoggedTask(Task[Asked]):
    """A task that is made of a log's prompts and targets. The type of its answers is the narrowest that fits them."""

    question = ""

    def __init__(self, name: str, targets: Sequence[Any], unit: str = "unit") -> None:
        self.name, self.length_unit, self.step_unit = name, unit, unit
        self.kind = next(kind for kind in _kinds(targets) if all(_as(kind, one) is not None for one in targets))
        self._has_fractions = any(re.search(r"\d ?/ ?\d|frac\{", str(one)) for one in targets)
        self._are_choices = all(_CHOICE_AS_TARGET.fullmatch(str(one).strip()) for one in targets)
        self._takes_several = self._are_choices and any(_LETTERS.fullmatch(str(one).strip()) for one in targets)
        self._longest_target = max((len(str(one).split()) for one in targets), default=0)

    def asked(self, prompt: str, targets: Sequence[Any], length: int) -> Asked:
        given = Asked(prompt)
        # Such a text may be a pair or a number, and a reply shows which it meant.
        points = [one.replace(",", ".") for one in map(str, targets) if self.kind is str and _WITH_COMMA.fullmatch(one)]
        targets = [*targets, *points]
        given.truths, given.length = list(map(self._as_truth, targets)), length
        return given

    def _as_truth(self, target: Any) -> Any:
        labelled = _LABELLED.match(str(target).strip()) if self._are_choices else None
        return labelled[1].casefold() if labelled else self.normal(_as(self.kind, target))

    def instance(self, rng: Random, length: int) -> Asked:
        raise UserError("a log has no inputs but its own.")

    def truth(self, given: Asked) -> Any:
        return given.truths[0]

    def length(self, given: Asked) -> int:
        return given.length

    def inline(self, given: Asked) -> str:
        return given

    def result_in(self, text: str, kind: Kind) -> Any:
        """A reply with no marker may be a text alone, if it is about as short as the targets."""
        marked, said = extract(text, kind), answer_text(text).strip()
        if marked is not None or kind is not str or "\n" in said or is_refusal(said) or cannot_tell(said):
            return marked
        if self._are_choices:
            return said if _CHOICE.fullmatch(plain(said)) or _LETTERS.fullmatch(said) else None
        is_short = 0 < len(said.split()) <= self._longest_target + _SPARE_WORDS
        return said.strip('*`"') if is_short else None

    def normal(self, value: Any) -> Any:
        """Text is caseless, a choice is its letter, and a number has one spelling."""
        if not isinstance(value, str):
            return value
        text = value.strip().removesuffix(".")
        if self._takes_several and _LETTERS.fullmatch(text):
            return ",".join(sorted(set(re.findall(r"\b[a-z]\b", text.casefold()))))
        choice = _CHOICE.fullmatch(text) if self._are_choices else None
        number = _as_fraction(text) if self._has_fractions else _as_decimal(text)
        return (choice[1] if choice else number or text).casefold()


def _as_fraction(text: str) -> str | None:
    latex = _LATEX_FRACTION.fullmatch(text.strip("$"))
    number = "{}{}/{}".format(*latex.groups()) if latex else _as_decimal(text) or text.replace(" / ", "/")
    return str(Fraction(number)) if _FRACTION.fullmatch(number) else None


def _as_decimal(text: str) -> str | None:
    if not _DECIMAL.fullmatch(text):
        return None
    digits = text.replace(",", "")
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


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


class LoggedKind(TaskKind):
    def diagnose_options(self, spelling: str, inputs: str) -> list[str]:
        """No study is offered, since a bare prompt has no list to cut or to probe."""
        return []

    def grade(self, problem: Problem, reading: Reading, single_trace: bool = False) -> Graded:
        """Of several right answers, the one that the reply gives stands as the truth."""
        if reading.value in problem.item.input.truths:
            problem.item = problem.item._replace(truth=reading.value)
        return super().grade(problem, reading, single_trace)
