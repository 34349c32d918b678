import re
from bisect import bisect_right
from random import Random

from cotscope.tasks.base import Fold, Template, outside_lists


class Sort(Fold[int, list[int]]):
    """Insertion sort.

    5 2 8 gives [5], [2, 5], [2, 5, 8].
    """

    name = "sort"
    level = "CS"
    question = "Use insertion sort to put every number of the list below into the start output, in ascending order."
    asks = "the whole sorted list"
    state_name = "output"
    start: list[int] = []
    templates = {
        "correct": Template(
            "the sorted part so far", lambda step: f"{step.element} -> {step.after}", reconstructed=True
        ),
        "incorrect": Template(
            "the index at which the number goes",
            lambda step: f"{step.element} -> index {bisect_right(step.before, step.element)}",
            reconstructed=True,
        ),
    }

    def draw(self, rng: Random) -> int:
        return rng.randrange(100)

    def step(self, done: list[int], number: int) -> list[int]:
        at = next((index for index, other in enumerate(done) if other > number), len(done))
        return [*done[:at], number, *done[at:]]

    def read_element(self, line: str) -> int | None:
        match = re.search(r"(?<![\w-])-?\d{1,18}\b", outside_lists(line))
        return int(match[0]) if match else None
