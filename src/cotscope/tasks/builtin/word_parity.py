from cotscope.tasks.base import Template
from cotscope.tasks.builtin.families import Evenness, evenness, matched


class WordParity(Evenness):
    """Say whether "banana" occurs an even number of times.

    The words banana apple banana leave the count odd, odd, even, so the answer is True.
    """

    name = "word-parity"
    level = "R"
    question = (
        "Decide whether the word 'banana' occurs an even number of times in the list below, "
        "going on from the start count."
    )
    alphabet = ("banana", "apple")
    templates = {
        "correct": Template(
            "whether the count so far is even or odd", lambda step: f"{step.element} -> {evenness(step.after)}"
        ),
        "incorrect": Template("whether this word is 'banana'", matched),
    }
