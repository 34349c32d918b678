"""Traces that take several elements a line, such as "a b a a -> total so far 3"."""

import re
from collections.abc import Sequence
from typing import Any

from cotscope.tasks import Fold
from cotscope.traces.verdicts import Verdict

# With fewer groups, a line that gives its own subtotal looks like a slip.
_FEWEST = 3
_WORD = re.compile(r"\w+")


def read_groups(task: Fold[Any, Any], start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
    """Only where the lines repeat the whole input, and at most one is wrong. That one is marked at its last element."""
    words = [str(element).lower() for element in elements]
    done, state, groups, wrong = 0, start, 0, list[tuple[int, int]]()
    for index, line in enumerate(text.lower().split("\n")):
        size, end = _next_elements(line, words, done)
        if size < min(2, len(words) - done) or not size or not (states := task.read_states(line[end:])):
            continue
        group, done, groups = elements[done : done + size], done + size, groups + 1
        try:
            follows = task.agree(states[-1], task.fold(state, group))
        except Exception:
            # A task need not cope with a state that only a model could have made up.
            return None
        if not follows:
            if task.agree(states[-1], task.fold(task.start, group)):
                return None
            wrong.append((done, index))
        state = states[-1]
    if done < len(words) or groups < _FEWEST or len(wrong) > 1:
        return None
    if not wrong:
        return Verdict([True] * done)
    step, index = wrong[0]
    return Verdict([True] * (step - 1) + [False], step, "unclear", index)


def _next_elements(line: str, words: list[str], done: int) -> tuple[int, int]:
    """How many of the coming elements the line writes in a row, and where they end."""
    found, best = list(_WORD.finditer(line)), (0, 0)
    first = 0
    while first < len(found):
        size = 0
        while first + size < len(found) and done + size < len(words) and found[first + size][0] == words[done + size]:
            size += 1
        if size > best[0]:
            best = size, found[first + size - 1].end()
        first += max(1, size)
    return best
