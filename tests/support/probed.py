"""Scripted models that answer probes of `count`, with a cause planted within one call. They share no code with
cotscope.
"""

import re
from random import Random
from typing import NamedTuple

from tests.support.solvers import words


class Seen(NamedTuple):
    letters: list[str]
    numbered: bool
    lines: list[str]
    position: int
    count: int

    @property
    def old_states(self):
        return sum("_" not in line for line in self.lines[:-1])

    @property
    def slips(self):
        counts = [int(re.findall(r"\d+", line)[-1]) for line in self.lines if "_" not in line]
        letters = [line.split()[1] for line in self.lines if "_" not in line]
        return sum(
            after != before + (letter == "a")
            for before, after, letter in zip(counts, counts[1:], letters[1:], strict=False)
        )


def seen_in(messages):
    """With or without a prefill."""
    if messages[-1]["role"] == "assistant":
        problem, (*lines, label) = messages[-2]["content"], messages[-1]["content"].split("\n")
    else:
        problem, _, rest = messages[-1]["content"].partition("\n\nThe work so far:\n")
        lines, label = re.findall(r"^\d+\. .*", rest, re.MULTILINE), re.search(r"number (\d+)", rest)[1]
    listed = problem.rpartition("Start count: 0\n")[2]
    numbered = not listed.startswith("List:")
    letters = listed.split()[1::2] if numbered else words(listed.removeprefix("List: "))
    count = int(re.findall(r"\d+", lines[-1])[-1]) if lines else 0
    return Seen(letters, numbered, lines, int(label.rstrip(".")), count)


def stepper(misreads=lambda seen: 0.0, slips=lambda seen: 0.0, seed=0):
    """Each is the chance of that error, as a function of what the model sees."""
    rng = Random(seed)

    def behave(body):
        seen = seen_in(body["messages"])
        letter = seen.letters[seen.position - 1]
        letter = "ab"[letter == "a"] if rng.random() < misreads(seen) else letter
        after = seen.count + (letter == "a") + (rng.random() < slips(seen))
        line = f"{letter} -> add {seen.count}+1={after}" if letter == "a" else f"{letter} -> still {after}"
        prefilled = body["messages"][-1]["role"] == "assistant"
        return f" {line}\n{seen.position + 1}. a" if prefilled else f"The next line is:\n\n{seen.position}. {line}"

    return behave


def base(seen):
    return 0.01


PLANTED = {
    "lost_place": {"misreads": lambda seen: 0.005 + 0.001 * seen.position * (not seen.numbered), "slips": base},
    "interference": {"misreads": base, "slips": lambda seen: 0.01 + 0.0006 * seen.old_states},
    "context_length": {"misreads": base, "slips": lambda seen: 0.01 + 0.0006 * len(seen.lines)},
    "self_conditioning": {"misreads": base, "slips": lambda seen: 0.01 + 0.07 * bool(seen.slips)},
    "step_errors": {"misreads": base, "slips": lambda seen: 0.03},
}
