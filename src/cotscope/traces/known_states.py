"""The first wrong step in a reply to a task from data, whose true states are known but whose update is not."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from cotscope.core.literals import plain
from cotscope.tasks.from_data import DataTask
from cotscope.traces.verdicts import Verdict

_NUMBERED = re.compile(r"\W{0,6}(?:step )?\d{1,5}[.):]\s", re.IGNORECASE)
_DRESS = re.compile(r"(?<=\d),(?=\d{3})|[$€£]")


def read_against_states(task: DataTask, elements: Sequence[Any], text: str) -> Verdict | None:
    """A trace can be read if it has a line with a state for each element, apart from the answer. Else None."""
    lines = list(enumerate(plain(text).split("\n")))
    numbered = [(index, line[match.end() :]) for index, line in lines if (match := _NUMBERED.match(line))]
    steps = numbered or [(index, line) for index, line in lines if task.result_in(line, task.kind) is None]
    written = [(index, states[-1]) for index, line in steps if (states := task.read_states(_DRESS.sub("", line)))]
    if len(written) != len(elements):
        return None
    said, true = [state for _, state in written], [element.states[1] for element in elements]
    if said == true:
        return Verdict([True] * len(true))
    wrong = next(index for index, pair in enumerate(zip(said, true, strict=True)) if pair[0] != pair[1])
    # Values that are wrong from the start are states only if they move as the true ones do.
    moves = isinstance(true[0], int | Decimal) and sum(
        said[at] - said[at - 1] == true[at] - true[at - 1] != 0 for at in range(1, len(true))
    )
    return (
        Verdict([True] * wrong + [False], wrong + 1, "unclear", written[wrong][0])
        if wrong > 1 or 2 * moves >= len(true)
        else None
    )
