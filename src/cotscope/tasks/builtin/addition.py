import re
from collections.abc import Sequence
from itertools import zip_longest

from cotscope.tasks.base import Step, Template
from cotscope.tasks.builtin.families import Operands, digit_runs

_CARRY = re.compile(r"\bno carry|\bcarr(?:y|ied|ying)[a-z -]{0,12}\W{0,4}([01])\b")


def _column(step: Step) -> str:
    (x, y), carry = step.element, step.before[1]
    return f"{x}+{y}+{carry}={x + y + carry} -> digits {step.after[0]}, carry {step.after[1]}"


class Addition(Operands):
    """Add two numbers, from the right.

    58 + 67 gives 5 carry 1, then 25 carry 1, so the answer is 125.
    """

    name = "addition"
    question = "Add the two numbers below."
    asks = "the sum"
    sign = "+"
    templates = {
        "correct": Template("the digits of the sum so far, from the right, and the carry", _column, reconstructed=True),
        "incorrect": Template(
            "only the sum of the next pair of digits, from the right",
            lambda step: f"{step.element[0]}+{step.element[1]}={sum(step.element)}",
            reconstructed=True,
        ),
    }

    def truth(self, given: list[int]) -> int:
        return given[0] + given[1]

    def steps(self, given: list[int]) -> list[Step]:
        steps, state = [], ("", 0)
        columns = zip_longest(*(map(int, reversed(str(operand))) for operand in given), fillvalue=0)
        for number, pair in enumerate(columns, 1):
            carry, digit = divmod(sum(pair) + state[1], 10)
            after = f"{digit}{state[0]}", carry
            steps.append(Step(number, pair, state, after))
            state = after
        return steps

    def tracked(self, given: list[int], lines: Sequence[str]) -> int:
        """Count the columns whose digit and carry are written. A trace that names no carry has no state."""
        carries = [_CARRY.findall(line.lower()) for line in lines]
        if not any(carries):
            return 0
        steps = self.steps(given)

        def holds(step: Step, index: int) -> bool:
            (digits, carry), runs = step.after, digit_runs(lines[index])
            said = int(carries[index][-1] or 0) if carries[index] else 0
            return said == carry and any(digits[0] in (run[0], run[-1]) for run in runs[1:])

        # Lines of set-up may come first.
        offsets = range(min(len(lines), 6))
        return max(sum(map(holds, steps, range(offset, len(lines)))) for offset in offsets)
