"""The first wrong step in a reply to a task whose true states are known, but whose update is not."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from cotscope.parsing.literals import plain
from cotscope.tasks import Fold
from cotscope.traces.verdicts import Verdict

_NUMBERED = re.compile(r"\W{0,6}(?:step )?\d{1,5}[.):]\s", re.IGNORECASE)
SEPARATORS_AND_CURRENCIES = re.compile(r"(?<=\d),(?=\d{3})|[$€£]")


def read_against_states(task: Fold[Any, Any], true: Sequence[Any], text: str) -> Verdict | None:
    """Judge a trace by the `true` state after each element. None unless it has a line with a state for each.

    The steps may also be lines in the very form of the answer.
    """
    written = _states_by_line(task, text)
    if len(written) != len(true):
        answers = [(index, task.result_in(line, task.kind)) for index, line in enumerate(text.split("\n"))]
        answers = [(index, value) for index, value in answers if value is not None]
        # The last of them may be the answer once more.
        written = dict(answers[: len(true)]) if len(answers) - len(true) in (0, 1) else written
    lines, said = list(written), list(written.values())
    if len(said) != len(true):
        return None
    wrong = next((index for index, state in enumerate(said) if not task.agree(state, true[index])), None)
    if wrong is None:
        return Verdict([True] * len(true))
    # Values that are wrong from the start are states only if they move as the true ones do.
    moves = 0
    if isinstance(true[0], int | Decimal):
        moves = sum(said[at] - said[at - 1] == true[at] - true[at - 1] != 0 for at in range(1, len(true)))
    if wrong <= 1 and 2 * moves < len(true):
        return None
    return Verdict([True] * wrong + [False], wrong + 1, "unclear", lines[wrong])


def _states_by_line(task: Fold[Any, Any], text: str) -> dict[int, Any]:
    """The last state on each numbered line or, if no line has a number, on each line but the answer's."""
    lines = dict(enumerate(plain(text).split("\n")))
    labels = {index: _NUMBERED.match(line) for index, line in lines.items()}
    steps = {index: lines[index][label.end() :] for index, label in labels.items() if label}
    if not steps:
        steps = {index: line for index, line in lines.items() if task.result_in(line, task.kind) is None}
    found = {index: task.read_states(SEPARATORS_AND_CURRENCIES.sub("", line)) for index, line in steps.items()}
    return {index: states[-1] for index, states in found.items() if states}
