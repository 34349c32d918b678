"""What is counted for a cell while its items go by, since no report could afford to read every call."""

from collections import Counter, defaultdict
from typing import Any

from cotscope.core.scores import CellFacts, ChunkResults
from cotscope.core.values import to_json
from cotscope.scoring.cut_prompts import cut_prompts
from cotscope.scoring.grading import Checked, Graded
from cotscope.study.grid import Cell
from cotscope.tasks import Fold


class CellCounts:
    def __init__(self, cell: Cell, merged: bool) -> None:
        self.skipped: list[str] = []
        self._cell = cell
        self._keys: set[str] | None = set() if merged else None
        self._truths: Counter[str] = Counter()
        self._served: set[str] = set()
        self._cut_prompts = self._oversize = 0
        self._chunks: dict[int, ChunkResults] = defaultdict(ChunkResults)
        self._steps_read: Counter[int] = Counter()
        self._steps_wrong: Counter[int] = Counter()

    def add(self, graded: Graded) -> None:
        self._truths[to_json(graded.item.truth)] += 1
        task = graded.problem.prompter.task
        self._cut_prompts += cut_prompts(graded.problem.calls)
        for checked in graded.calls:
            call = checked.call
            self._served.add(call.reply.served_model)
            self._oversize += call.reply.oversize
            if self._keys is not None:
                self._keys.add(call.reply.key)
            if call.role == "solve" and isinstance(task, Fold):
                _count_chunk(self._chunks[call.chunk.number], task, checked)
            if checked.verdict:
                first, right = call.chunk.offset + 1, checked.verdict.right
                self._steps_read.update(range(first, first + len(right)))
                if checked.verdict.step:
                    self._steps_wrong.update(first + index for index, good in enumerate(right) if not good)

    def facts(self) -> CellFacts:
        positions = range(1, max(self._steps_read, default=0) + 1)
        return CellFacts(
            **self._cell._asdict(),
            chance=max(self._truths.values(), default=0) / max(1, self._truths.total()),
            distinct_calls=None if self._keys is None else len(self._keys),
            served_models=sorted(self._served - {""}),
            cut_prompts=self._cut_prompts,
            oversize=self._oversize,
            skipped=self.skipped,
            chunks=[self._chunks[number] for number in sorted(self._chunks)],
            steps_read=[self._steps_read[position] for position in positions],
            steps_right=[self._steps_read[position] - self._steps_wrong[position] for position in positions],
        )


def _count_chunk(results: ChunkResults, task: Fold[Any, Any], checked: Checked) -> None:
    reading = checked.call.reading
    if reading.failure:
        results.ended += 1
    elif reading.value == checked.expected:
        results.right += 1
    elif _carries_errors(task, checked):
        size = reading.value - checked.expected
        results.off_by[size] = results.off_by.get(size, 0) + 1
    else:
        results.wrong += 1


def _carries_errors(task: Fold[Any, Any], checked: Checked) -> bool:
    """Whether a state that is off by some amount stays off by just that, as in a count."""
    call, expected = checked.call, checked.expected
    if not (type(expected) is type(call.state) is int and not task.state_count and task.carries_answer):
        return False
    try:
        return task.report(task.fold(call.state + 1, call.chunk.part)) == expected + 1
    except Exception:
        return False
