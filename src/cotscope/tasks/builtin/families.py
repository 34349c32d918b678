"""What several tasks have in common."""

import re
from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Any, TypeVar

from cotscope.tasks.base import Fold, Step, Task

State = TypeVar("State")

_PARITY_OR_COUNT = re.compile(r"\b(?:(not )?(even|odd)(\W{1,6}(?:false|no)\b)?|(\d{1,9}))\b")
_REMAINDER = re.compile(r"(?:\bmod(?:ulo)?|%) ?2(?:\W{1,5}[01]\b)?|even(?: or |/)odd")
_WRAPS = re.compile(r"\b[pb]?mod|% ?\d|remainder|\n.*wrap", re.IGNORECASE)
# Numbers beside a count that are not the count: places in the list, and what is added to it.
_NO_COUNT = re.compile(
    r"\b(?:at|in) (?:positions?|index|indices) \d{1,6}(?:(?:, and|,| and) \d{1,6}\b)*"
    r"|\b(?:add|subtract)(?:ing|s)? \d (?:to|from)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)|\d+")


class Tally(Fold[str, int]):
    """Count the first of two words."""

    start = 0
    state_name = "count"

    def step(self, count: int, word: str) -> int:
        return count + (word == self.alphabet[0])

    def inline(self, given: list[str]) -> str:
        return repr(given)

    def read_states(self, line: str) -> list[int]:
        return super().read_states(_NO_COUNT.sub("", line))

    def read_element(self, line: str) -> str | None:
        match = self._mention.search(self._about_the_count.sub("", line.lower()))
        if not match:
            return None
        return self.alphabet[(match[2] != self.alphabet[0]) != bool(match[1])]

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        either = "|".join(self.alphabet)
        return re.compile(rf"""(\bnot? |n't )?(?:\ban? )?['"`*]*(?<!\w)({either})(?!\w)""")

    @cached_property
    def _about_the_count(self) -> re.Pattern[str]:
        target = rf"""['"`]?\b{self.alphabet[0]}['"`]?"""
        # As in "look for an occurrence of 'a' in the letter 'b'".
        sought = rf"""occurrences? of {target}(?= (?:in|at) [^'"`]{{0,60}}['"`])"""
        return re.compile(rf"(?:count|number|total) of {target}s?(?!\w)|{target}s\b|{target} count\b|{sought}")


class Evenness(Tally):
    """Say whether the count is even. A chunk reports only that, so the next one starts from 0 or 1."""

    balanced = True
    state_count = 2
    asks = "True if the count is even and False if it is odd"

    def answer(self, count: int) -> bool:
        return count % 2 == 0

    def resume(self, even: bool) -> int:
        return 0 if even else 1

    def read_states(self, line: str) -> list[int]:
        found = _PARITY_OR_COUNT.findall(_REMAINDER.sub("", _NO_COUNT.sub("", line).lower()))
        return [
            int(count) if count else int((word == "odd") != bool(no or denied)) for no, word, denied, count in found
        ]

    def agree(self, written: int, expected: int) -> bool:
        return written % 2 == expected % 2


class WordLists(Fold[str, State]):
    """Rearrange words. Letter case is not part of the answer."""

    def show(self, value: Any) -> str:
        return bracketed(value)

    def inline(self, given: list[str]) -> str:
        return bracketed(given)

    def normal(self, value: Any) -> Any:
        return [word.strip().lower() for word in value]

    def validate(self, given: list[str]) -> None:
        for word in given:
            if not re.fullmatch(r"\w[\w -]*", word) or word != word.strip().lower():
                raise ValueError(f'"{word}" must be in lower case, with no punctuation')


class Operands(Task[list[int]]):
    """Arithmetic on two numbers of `length` digits."""

    level = "CS"
    example_lengths = (2, 3, 1)
    sign: str

    def instance(self, rng: Random, length: int) -> list[int]:
        return [rng.randrange(10 ** (length - 1), 10**length) for _ in range(2)]

    def length(self, given: list[int]) -> int:
        return len(str(max(given)))

    def validate(self, given: list[int]) -> None:
        if len(given) != 2 or min(given) < 0:
            raise ValueError("it must be two whole numbers, neither negative")

    def inline(self, given: list[int]) -> str:
        return f"{given[0]} {self.sign} {given[1]}"


def wraps_at_the_end(closing: str) -> bool:
    """`closing` is a trace from its last step on, after what it says before its first."""
    return bool(_WRAPS.search(closing))


def bracketed(words: Sequence[Any]) -> str:
    return f"[{', '.join(map(str, words))}]"


def tallied(step: Step) -> str:
    if step.after == step.before:
        return f"{step.element} -> still {step.after}"
    return f"{step.element} -> add {step.before}+1={step.after}"


def matched(step: Step) -> str:
    return f"{step.element} -> {'no' if step.after == step.before else 'yes'}"


def evenness(count: int) -> str:
    return "odd" if count % 2 else "even"


def digit_runs(line: str) -> list[str]:
    return [run.replace(",", "") for run in _NUMBER.findall(line)]
