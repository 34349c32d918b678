from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cotscope.tasks.base import Template
from cotscope.tasks.builtin.families import WordLists, bracketed

VEGETABLES = ("bean", "beet", "cabbage", "carrot", "celery", "corn", "garlic", "onion", "pepper", "potato")


class Reverse(WordLists[list[str]]):
    """Reverse a list, working from its back. The first chunk is therefore the list's end.

    onion corn bean gives [bean], [bean, corn], [bean, corn, onion].
    """

    name = "reverse"
    level = "CF"
    question = "Reverse the list below, and put the reversed words after those of the start output, if it has any."
    asks = "the whole resulting list"
    state_name = "output"
    start: list[str] = []
    state_kind = list[str]
    alphabet = VEGETABLES
    templates = {
        "correct": Template(
            "the reversed part so far, working from the back", lambda step: f"{step.element} -> {bracketed(step.after)}"
        ),
        "incorrect": Template(
            "the next value from the back and what is left of the list",
            lambda step: f"{step.element}, left {bracketed(step.run[step.number :][::-1])}",
        ),
    }

    def elements(self, given: list[str]) -> list[str]:
        return given[::-1]

    def step(self, done: list[str], word: str) -> list[str]:
        return [*done, word]

    def layout(self, state: list[str], elements: Sequence[str], numbered: bool) -> str:
        # Numbering the words in the order of the steps would do the reversing for the model.
        return super().layout(state, elements[::-1], numbered=False)

    def routes(self, elements: Sequence[str]) -> Iterator[tuple[Sequence[str], Callable[[Any, Any], Any]]]:
        yield elements, self.step
        yield elements[::-1], lambda done, word: [word, *done]
