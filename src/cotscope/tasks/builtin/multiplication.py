from collections.abc import Sequence
from itertools import pairwise

from cotscope.parsing.values import MAX_DIGITS
from cotscope.tasks.base import Step, Template
from cotscope.tasks.builtin.families import Operands, digit_runs


class Multiplication(Operands):
    """Multiply two numbers, one digit of the second at a time.

    23 * 45 gives 115, then 115 + 920, so the answer is 1035.
    """

    name = "multiplication"
    question = "Multiply the two numbers below."
    asks = "the product"
    sign = "*"
    lengths = ("4-8",)
    templates = {
        "correct": Template(
            "the partial product for the next digit and the running total",
            lambda step: f"{step.element} -> total {step.before}+{step.after - step.before}={step.after}",
            reconstructed=True,
        ),
        "incorrect": Template(
            "only the partial product for the next digit", lambda step: step.element, reconstructed=True
        ),
    }

    def truth(self, given: list[int]) -> int:
        return given[0] * given[1]

    def steps(self, given: list[int]) -> list[Step]:
        steps, total = [], 0
        for place, digit in enumerate(reversed(str(given[1]))):
            factor = int(digit) * 10**place
            partial = given[0] * factor
            steps.append(Step(place + 1, f"{given[0]}*{factor}={partial}", total, total + partial))
            total += partial
        return steps

    def tracked(self, given: list[int], lines: Sequence[str]) -> int:
        """Count the lines whose last number is the line before's plus another of their own, be that right or not."""
        rows = [row for line in lines if (row := [int(run) for run in digit_runs(line) if len(run) <= MAX_DIGITS])]
        places = [10**place for place in range(len(str(given[1])))]
        if len(places) == 1:
            return any(row[-1] == self.truth(given) for row in rows)
        added = sum(
            any(last[-1] + number * place == row[-1] for number in row[:-1] for place in places)
            for last, row in pairwise(rows)
            # A lone product of 0 would pass for a total that stays 0.
            if row[-1] or len(row) > 3
        )
        return added + 1 if added else 0
