"""What is counted for a cell while its items go by, since no report could afford to read every call."""

from collections import Counter, defaultdict
from typing import Any

from cotscope.replies import looks_cut
from cotscope.scoring.grading import Checked, Graded
from cotscope.study.design import Cell
from cotscope.tasks import Fold
from cotscope.values import to_json


class CellCounts:
    def __init__(self, cell: Cell, merged: bool) -> None:
        self._cell = cell
        self._keys: set[str] | None = set() if merged else None
        self._truths: Counter[str] = Counter()
        self._served: set[str] = set()
        self._cut_prompts = 0
        self._chunks: dict[int, Counter[str]] = defaultdict(Counter)
        self._steps_read: Counter[int] = Counter()
        self._steps_wrong: Counter[int] = Counter()

    def add(self, graded: Graded) -> None:
        self._truths[to_json(graded.item.truth)] += 1
        task = graded.problem.prompter.task
        for checked in graded.calls:
            call = checked.call
            self._served.add(call.reply.served_model)
            self._cut_prompts += looks_cut(call.messages, call.reply)
            if self._keys is not None:
                self._keys.add(call.reply.key)
            if call.role == "solve" and isinstance(task, Fold):
                self._chunks[call.chunk.number][_chunk_result(task, checked)] += 1
            if checked.verdict:
                first, right = call.chunk.offset + 1, checked.verdict.right
                self._steps_read.update(range(first, first + len(right)))
                if checked.verdict.step:
                    self._steps_wrong.update(first + index for index, good in enumerate(right) if not good)

    def summary(self) -> dict[str, Any]:
        positions = range(1, max(self._steps_read, default=0) + 1)
        return {
            **self._cell._asdict(),
            "chance": max(self._truths.values()) / self._truths.total(),
            "distinct_calls": None if self._keys is None else len(self._keys),
            "served_models": sorted(self._served - {""}),
            "cut_prompts": self._cut_prompts,
            "chunks": [dict(sorted(self._chunks[number].items())) for number in sorted(self._chunks)],
            "steps_read": [self._steps_read[position] for position in positions],
            "steps_right": [self._steps_read[position] - self._steps_wrong[position] for position in positions],
        }


def _chunk_result(task: Fold[Any, Any], checked: Checked) -> str:
    """Right, ended or wrong; or by how much it is off, where an error is carried on unchanged, as in a count."""
    call, expected = checked.call, checked.expected
    if call.reading.failure:
        return "ended"
    if call.reading.value == expected:
        return "right"
    if type(expected) is type(call.state) is int and not task.state_count and task.carries_answer:
        try:
            if task.report(task.fold(call.state + 1, call.chunk.part)) == expected + 1:
                return f"{call.reading.value - expected:+}"
        except Exception:
            return "wrong"
    return "wrong"
