import re
from random import Random

from cotscope.tasks.base import Fold, Step, Template

MODULUS = 5

_TERM = re.compile(r"(\+|-(?!>)|\b(?:add|plus|subtract|minus)\w*)[ (]*(-?\d{1,9})")


def _pair(step: Step) -> str | None:
    if step.number % 2 == 0:
        return None
    pair = step.run[step.number - 1 : step.number + 1]
    return f"{' '.join(f'{term:+}' for term in pair)} = {sum(pair)}"


class ModularSum(Fold[int, int]):
    """Add and subtract modulo 5.

    From 0, the terms +3 +4 -9 give 3 2 3, so the answer is 3.
    """

    name = "modular-sum"
    level = "R"
    question = "Apply each term in the list below to the start sum, modulo 5. A remainder is never negative."
    asks = "the final sum modulo 5"
    state_name = "sum"
    start = 0
    balanced = True
    state_count = MODULUS
    templates = {
        "correct": Template(
            "the running sum modulo 5",
            lambda s: f"{s.element:+} -> {s.before}{s.element:+}={s.before + s.element}, mod 5 is {s.after}",
        ),
        "incorrect": Template("the sum of the next two values", _pair),
    }

    def draw(self, rng: Random) -> int:
        return rng.choice((1, -1)) * rng.randint(1, 9)

    def step(self, total: int, term: int) -> int:
        return (total + term) % MODULUS

    def possible(self, total: int) -> bool:
        return 0 <= total < MODULUS

    def show_element(self, term: int) -> str:
        return f"{term:+}"

    def inline(self, given: list[int]) -> str:
        return " ".join(map(self.show_element, given))

    def read_element(self, line: str) -> int | None:
        # In "-3 + 4 = 1" the first signed number is the sum so far.
        match = _TERM.search(re.sub(r"^\W*-\d+ *(?=[-+] ?\(?-?\d)", "", line.lower()))
        return (-1 if match[1].startswith(("-", "s", "m")) else 1) * int(match[2]) if match else None

    def agree(self, written: int, expected: int) -> bool:
        return (written - expected) % MODULUS == 0
