from cotscope.tasks.base import Template
from cotscope.tasks.builtin.families import Evenness, evenness, matched, tallied


class Parity(Evenness):
    """Say whether the number of a's is even.

    From 0, the letters a b a a give 1 1 2 3, so the answer is False.
    """

    name = "parity"
    question = (
        "Decide whether the letter 'a' occurs an even number of times in the list below, going on from the start count."
    )
    alphabet = ("a", "b")
    lengths = (50, 80, 100)
    example_lengths = (3, 6, 2, 8, 1, 4)
    templates = {
        "correct": Template("the letter and the count so far", tallied, lambda count: f"{count} is {evenness(count)}"),
        "incorrect": Template("the letter and whether it is an 'a'", matched),
    }
