import re
from typing import NamedTuple

from cotscope.tasks.base import Step, Template, values_in
from cotscope.tasks.builtin.families import WordLists, bracketed, evenness

ANIMALS = ("bear", "cat", "dog", "fox", "goat", "horse", "lion", "mouse", "sheep", "wolf")

_ONE_SIDE = re.compile(r"\b(odd|even)\b[^][,]{0,20}\[[^][]*][^][]*$", re.IGNORECASE)


class Sides(NamedTuple):
    """The elements at odd positions so far, and those at even ones."""

    odd: list[str]
    even: list[str]

    def __str__(self) -> str:
        return f"odd {bracketed(self.odd)}, even {bracketed(self.even)}"


def _placed(step: Step) -> str:
    position = len(step.after.odd) + len(step.after.even)
    return f"{step.element} -> position {position}, {evenness(position)}"


class OddsFirst(WordLists[Sides]):
    """List the words at positions 1, 3, … and then those at 2, 4, ….

    cat dog fox wolf lion gives [cat, fox, lion, dog, wolf].
    """

    name = "odds-first"
    level = "CS"
    question = (
        "Deal the animals below onto two lists in turn: the 1st, 3rd, 5th and so on go to the odd list, and the others "
        "to the even list. Go on from the start lists: when the odd one is longer, the even one is next."
    )
    asks = "one list: the whole odd list followed by the whole even list"
    state_name = "lists"
    start = Sides([], [])
    state_kind = Sides
    alphabet = ANIMALS
    templates = {
        "correct": Template("both lists so far", lambda step: f"{step.element} -> {step.after}", reconstructed=True),
        "incorrect": Template("the animal's position and whether that is odd or even", _placed, reconstructed=True),
    }

    def step(self, sides: Sides, animal: str) -> Sides:
        if len(sides.odd) > len(sides.even):
            return Sides(sides.odd, [*sides.even, animal])
        return Sides([*sides.odd, animal], sides.even)

    def answer(self, sides: Sides) -> list[str]:
        return sides.odd + sides.even

    def resume(self, answer: list[str]) -> Sides:
        middle = (len(answer) + 1) // 2
        return Sides(answer[:middle], answer[middle:])

    def show_state(self, sides: Sides) -> str:
        return str(sides)

    def read_states(self, line: str) -> list[Sides]:
        lists = [self.normal(found) for found in values_in(line, list[str])]
        return [Sides(*lists[-2:])] if len(lists) >= 2 else []

    def read_change(self, line: str, before: Sides) -> list[Sides]:
        side, lists = _ONE_SIDE.search(line), values_in(line, list[str])
        return [before._replace(**{side[1].lower(): self.normal(lists[0])})] if side and len(lists) == 1 else []
