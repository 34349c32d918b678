"""Traces that break off, as at a token limit. The steps that were written whole are judged, and no others."""

from collections.abc import Sequence
from typing import Any

from cotscope.tasks import Fold
from cotscope.traces.reader import reader_for
from cotscope.traces.segments import numbered_runs
from cotscope.traces.verdicts import Verdict

_FEWEST = 3


def read_cut_off(task: Fold[Any, Any], start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
    """Only numbered steps show how far a trace has come. The last may be unfinished, and is left out."""
    lines = text.split("\n")
    run = max(numbered_runs(text), key=len, default=[])
    whole = min(len(run) - 1, len(elements))
    if whole < min(_FEWEST, len(elements)) or [one.number for one in run[:whole]] != list(range(1, whole + 1)):
        return None
    # Such a task may work from the far end, so the beginning of its input says nothing.
    if whole < len(elements) and any(order != elements for order, _ in task.routes(elements)):
        return None
    verdict = reader_for(task).read(start, elements[:whole], "\n".join(lines[: run[whole].line]))
    if verdict and verdict.step and _may_be_put_off(task, start, verdict.step, run[verdict.step - 1].text):
        return None
    return verdict


def _may_be_put_off(task: Fold[Any, Any], start: Any, step: int, text: str) -> bool:
    """The lost end might have added the start state, or wrapped a total that has left its range."""
    wraps = task.may_put_off and not all(map(task.possible, task.read_states(text)[-1:]))
    return wraps or (step == 1 and start != task.start)


def read_maybe_cut_off(task: Fold[Any, Any], start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
    """For a reply whose finish reason is not known. Steps that are missing at its very end are then no error."""
    verdict = reader_for(task).read(start, elements, text)
    lines = text.rstrip().split("\n")
    run = max(numbered_runs(text.rstrip()), key=len, default=[])
    unfinished = run and len(run) < len(elements) and run[-1].line >= len(lines) - 2
    if unfinished and task.result_in(text, task.kind) is None and (not verdict or verdict.step):
        return read_cut_off(task, start, elements, text)
    return verdict
