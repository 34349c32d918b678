"""A task for `cotscope score --task variables.py`: follow a program of assignments to five variables."""

import re
from random import Random
from typing import Any, NamedTuple

from cotscope import Fold

NAMES = "a0", "a1", "a2", "a3", "a4"
# In "a1 = a1 - a0" the statement is worked out, and not named.
STATEMENT = re.compile(r"\b(a\d) ?([-+]?=) ?(a\d)\b(?! ?[-+] ?[a(\d])")
TERM = r"[(-]*(?:a\d|\d+)\)*"
# What may stand between a variable and its value: a calculation, or a word such as "becomes".
GIVES = rf"(?:(?: ?[-+]?= ?{TERM}(?: ?[-+*] ?{TERM})*)*`? ?=|`? (?:is|becomes|remains|stays|equals)(?: now| still)?)"


class Values(NamedTuple):
    """The five variables, and the name of the one that is printed at the end."""

    a0: int
    a1: int
    a2: int
    a3: int
    a4: int
    printed: str


class Variables(Fold[str, Values]):
    """Run a program whose first line sets five variables, and whose last prints one.

    After a0=1; a1=5, the lines a0 += a1 and a1 = a0 leave both at 6.
    """

    name = "variables"
    question = "What does this program print?"
    start = Values(0, 0, 0, 0, 0, "a0")

    def instance(self, rng: Random, length: int) -> list[str]:
        lines = [f"{rng.choice(NAMES)} {rng.choice(['=', '+=', '-='])} {rng.choice(NAMES)}" for _ in range(length)]
        return ["; ".join(f"{name}={rng.randint(-10, 10)}" for name in NAMES), *lines, f"print({rng.choice(NAMES)})"]

    def start_of(self, program: list[str]) -> Values:
        values = {name: int(value) for name, value in re.findall(r"(a\d)=(-?\d+)", program[0])}
        return Values(**values, printed=program[-1][-3:-1])

    def elements(self, program: list[str]) -> list[str]:
        return program[1:-1]

    def length(self, program: list[str]) -> int:
        return len(program) - 2

    def step(self, values: Values, line: str) -> Values:
        target, operator, source = line.split()
        old, operand = getattr(values, target), getattr(values, source)
        return values._replace(**{target: {"=": operand, "+=": old + operand, "-=": old - operand}[operator]})

    def answer(self, values: Values) -> int:
        return int(getattr(values, values.printed))

    def read_element(self, text: str) -> str | None:
        found = STATEMENT.search(text)
        return " ".join(found.groups()) if found else None

    def read_change(self, text: str, before: Values) -> list[Values]:
        """The last value that a step gives to the variable which its statement sets."""
        found = STATEMENT.search(text)
        if not found:
            return []
        written = re.findall(rf"\b{found[1]}{GIVES}[ `*]*(-?\d+)(?!\d| ?[-+*] ?[-(\da])", text[found.start() :])
        if written:
            changed: dict[str, Any] = {found[1]: int(written[-1])}
            return [before._replace(**changed)]
        return [before] if found.groups() == (found[1], "=", found[1]) else []
