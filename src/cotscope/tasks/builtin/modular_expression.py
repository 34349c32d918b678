import re
from collections.abc import Sequence
from operator import add, mul, sub
from random import Random

from cotscope.tasks.base import Step, Task, Template

MODULUS = 5
OPERATORS = {"+": add, "-": sub, "*": mul}

_INNERMOST = re.compile(r"\((-?\d{1,30})([-+*])(-?\d{1,30})\)")
_LONE_NUMBER = re.compile(r"\((-?\d+)\)")
_FORMULA = re.compile(r"[\d(][-+*()\d]*")
_OPERATOR = re.compile(r"(?<=[\d)])[-+*]")
_SPELLINGS = re.compile(r"(×|·|\\times|\\cdot)|\(?mod(?:ulo)? *5\)?|\*\*| ")


def _reduction(match: re.Match[str], number: int) -> Step:
    formula = match.string
    value = OPERATORS[match[2]](int(match[1]), int(match[3])) % MODULUS
    reduced = f"{formula[: match.start()]}{value}{formula[match.end() :]}"
    return Step(number, f"{match[0][1:-1]} mod 5 is {value}", formula, reduced)


def _reductions(formula: str) -> list[Step]:
    steps: list[Step] = []
    while match := _INNERMOST.search(formula):
        steps.append(_reduction(match, len(steps) + 1))
        formula = steps[-1].after
    return steps


def _value(written: str) -> int | None:
    """Of a formula from a trace, which may lack its outer brackets."""
    formula = f"({_LONE_NUMBER.sub(lambda match: match[1], written)})"
    steps = _reductions(formula)
    rest = (steps[-1].after if steps else formula).strip("()")
    return int(rest) % MODULUS if rest.isdigit() and len(rest) < 30 else None


class ModularExpression(Task[str]):
    """Evaluate a nested formula of `length` operations modulo 5.

    ((2+4)*(3-1)) reduces to (1*(3-1)), (1*2) and 2.
    """

    name = "modular-expression"
    level = "CF"
    question = "Evaluate the formula below modulo 5. A remainder is never negative."
    asks = "the value modulo 5"
    balanced = True
    example_lengths = (2, 3, 1, 4)
    templates = {
        "correct": Template(
            "the whole formula with one more operation reduced", lambda step: f"{step.element} -> {step.after}"
        ),
        "incorrect": Template("the result of the last operation", lambda step: step.element),
    }

    def instance(self, rng: Random, length: int) -> str:
        parts = [str(rng.randrange(MODULUS)) for _ in range(length + 1)]
        while len(parts) > 1:
            at = rng.randrange(len(parts) - 1)
            parts[at : at + 2] = [f"({parts[at]}{rng.choice(list(OPERATORS))}{parts[at + 1]})"]
        return parts[0]

    def steps(self, given: str) -> list[Step]:
        return _reductions(given.replace(" ", ""))

    def steps_open_from(self, state: str, number: int) -> list[Step]:
        return [_reduction(match, number) for match in _INNERMOST.finditer(state)]

    def truth(self, given: str) -> int:
        return int(self.steps(given)[-1].after)

    def length(self, given: str) -> int:
        return sum(map(given.count, OPERATORS))

    def validate(self, given: str) -> None:
        steps = self.steps(given)
        if not steps or not steps[-1].after.isdigit():
            raise ValueError("it must have brackets around every operation, as ((2+4)*3) has")

    def inline(self, given: str) -> str:
        return given

    def tracked(self, given: str, lines: Sequence[str]) -> int:
        """Count the operations that vanish while the formula, written anew, keeps its value."""
        left, value, reduced = self.length(given), _value(given.replace(" ", "")), 0
        for line in lines:
            line = _SPELLINGS.sub(lambda match: "*" if match[1] else "", line)
            formulas = [(len(_OPERATOR.findall(found)), _value(found)) for found in _FORMULA.findall(line)]
            shorter = [(size, worth) for size, worth in formulas if size < left and worth is not None]
            # A lone operation or number passes for the whole formula only where little else is left.
            size, worth = max(reversed(shorter), key=lambda formula: formula[0], default=(-1, None))
            if size >= 0 and (left - size == 1 or (size >= 2 and worth == value) or (reduced and left <= 3)):
                reduced += (left - size) * (worth == value)
                left, value = size, worth
        return reduced
