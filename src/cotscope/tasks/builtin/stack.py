import re
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from cotscope.tasks.base import Template
from cotscope.tasks.builtin.families import WordLists, bracketed

FRUIT = ("apple", "banana", "cherry", "grape", "lemon", "mango", "orange", "peach", "pear", "plum")
# Pushes outnumber pops, or the empty stack would be a good guess.
POP_RATE = 0.3

_OPERATION = re.compile(r"\bpush\w*\W+(\w+)|\bpop")


class Stack(WordLists[list[str]]):
    """Push and pop fruit.

    push apple, push pear, pop, push plum leaves [apple, plum].
    """

    name = "stack"
    level = "CF"
    question = (
        "Apply every operation in the list below to the start stack, which is written from bottom to top. "
        "A push puts a fruit on top, and a pop takes the top one off."
    )
    asks = "the final stack as a list, from bottom to top"
    state_name = "stack"
    start: list[str] = []
    state_kind = list[str]
    templates = {
        "correct": Template("the whole stack", lambda step: f"{step.element} -> {bracketed(step.after)}"),
        "incorrect": Template(
            "how many operations there have been so far", lambda step: f"{step.element} -> operations {step.number}"
        ),
    }

    def instance(self, rng: Random, length: int) -> list[str]:
        operations, height = [], 0
        for _ in range(length):
            pop = height > 0 and rng.random() < POP_RATE
            operations.append("pop" if pop else f"push {rng.choice(FRUIT)}")
            height += -1 if pop else 1
        return operations

    def step(self, stack: list[str], operation: str) -> list[str]:
        return stack[:-1] if operation == "pop" else [*stack, operation.removeprefix("push ")]

    def validate(self, given: list[str]) -> None:
        super().validate(given)
        for step in self.steps(given):
            if step.element != "pop" and not step.element.startswith("push "):
                raise ValueError(f'"{step.element}" is neither "pop" nor "push" with a word')
            if step.element == "pop" and not step.before:
                raise ValueError(f"operation {step.number} pops an empty stack")

    def routes(self, elements: Sequence[str]) -> Iterator[tuple[Sequence[str], Callable[[Any, Any], Any]]]:
        yield elements, self.step
        yield elements, lambda top_first, operation: self.step(top_first[::-1], operation)[::-1]

    def read_states(self, line: str) -> list[list[str]]:
        return super().read_states(line) or ([[]] if "empty" in line.lower() else [])

    def read_element(self, line: str) -> str | None:
        match = _OPERATION.search(line.lower())
        return None if not match else f"push {match[1]}" if match[1] else "pop"
