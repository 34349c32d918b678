from cotscope.tasks.base import Template
from cotscope.tasks.builtin.families import Tally, matched, tallied


class Count(Tally):
    """Count the a's.

    From 0, the letters a b a a give 1 1 2 3, so the answer is 3.
    """

    name = "count"
    question = "Count how often the letter 'a' occurs in the list below, going on from the start count."
    asks = "the final count"
    alphabet: tuple[str, ...] = ("a", "b")
    lengths = (50, 80, 100)
    example_lengths = (3, 6, 2, 8, 1, 4)
    templates = {
        "correct": Template("the letter and the count so far", tallied),
        "incorrect": Template("the letter and whether it is an 'a'", matched),
    }

    def possible(self, count: int) -> bool:
        return count >= 0
