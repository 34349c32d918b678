"""What is counted for a cell while its items go by, since no report could afford to read every call."""

from collections import Counter, defaultdict
from contextlib import suppress
from hashlib import sha256
from statistics import fmean
from typing import Any

from cotscope.cost import dollars_for
from cotscope.grading.calls import Checked
from cotscope.grading.items import Graded
from cotscope.params.sections import Price
from cotscope.parsing.values import to_json
from cotscope.protocols.problem import Problem
from cotscope.replies import text_of
from cotscope.scores import CellFacts, ChunkResults, Sharing, StrangeState
from cotscope.scoring.cut_prompts import cut_prompts
from cotscope.study.grid import Cell
from cotscope.tasks import Fold

_SHARING_ITEMS = 1000
_SHOWN_CHARACTERS = 120


class CellCounts:
    """Adds up a cell's `CellFacts`, item by item."""

    def __init__(self, cell: Cell, merged: bool, is_recorded: bool) -> None:
        self.skipped: list[str] = []
        self._cell, self._is_recorded = cell, is_recorded
        self._numbered = self._asked = self._one_instance = False
        self._can_be_guessed = self._has_our_prompt = True
        self._telling_chunks = self._afresh = 0
        self._requests = sha256()
        self._cost: float | None = 0.0
        self._prompts: dict[int, list[int]] = defaultdict(lambda: [0, 0])
        """For each distinct prompt, its right and its wrong replies."""
        self._keys: set[str] | None = set() if merged else None
        self._truths: Counter[str] = Counter()
        self._elements: Counter[int] = Counter()
        self._tokens: list[int] = []
        self._lost_by: Counter[int] = Counter()
        self._forgotten = 0
        self._unread, self._first_unread, self._reasoned = 0, "", 0
        self._strange: list[StrangeState] = []
        self._served: set[str] = set()
        self._cut_prompts = self._oversize = self._truth_in_prose = 0
        self._chunks: dict[int, ChunkResults] = defaultdict(ChunkResults)
        self._steps_read: Counter[int] = Counter()
        self._steps_wrong: Counter[int] = Counter()

    def add(self, graded: Graded, price: Price | None = None) -> None:
        calls = graded.problem.calls
        self._numbered = graded.problem.prompter.numbered
        self._truth_in_prose += graded.truth_in_prose
        self._requests.update("".join(call.reply.key for call in calls).encode())
        self._asked |= bool(calls[0].reply.key)
        self._has_our_prompt, self._can_be_guessed = graded.has_our_prompt, graded.can_be_guessed
        self._reasoned += any(call.reply.reasoned for call in calls)
        if graded.outcome == "unparsed" and graded.failure == "format":
            self._unread += 1
            self._first_unread = self._first_unread or calls[-1].reply.said[-_SHOWN_CHARACTERS:]
        cost = dollars_for(graded.problem.bills, price)
        self._cost = None if cost is None or self._cost is None else self._cost + cost
        self._truths[to_json(graded.item.truth)] += 1
        task = graded.problem.fold
        self._one_instance = task.has_one_instance
        if graded.elements:
            self._elements[graded.elements] += 1
        if graded.problem.upkeep:
            self._tokens.append(graded.problem.tokens)
        if graded.lost_by:
            summary, had_been_kept = graded.lost_by
            self._lost_by[summary] += 1
            self._forgotten += had_been_kept
        self._cut_prompts += cut_prompts(graded.problem.calls)
        for checked in graded.calls:
            call = checked.call
            self._served.add(call.reply.served_model)
            self._oversize += call.reply.oversize
            if self._keys is not None:
                self._keys.add(call.reply.key)
            if call.role == "solve" and task.has_update_rule:
                _count_chunk(self._chunks[call.chunk.number], task, checked)
                self._count_start(graded.problem, checked)
            if call.role == "solve" and checked.expected is not None and self._truths.total() <= _SHARING_ITEMS:
                prompt = hash(tuple(map(text_of, call.messages)))
                self._prompts[prompt][not task.counts_as_right(call.reading.value, checked.expected)] += 1
            is_handed_on = call.role == "solve" and not (call.chunk.final or call.reading.failure)
            if is_handed_on and task.is_strange_state(call.reading.value):
                self._strange.append(StrangeState(graded.item.id, call.chunk.number, str(call.reading.value)[:60]))
            if checked.verdict:
                first, right = call.chunk.offset + 1, checked.verdict.right
                self._steps_read.update(range(first, first + len(right)))
                if checked.verdict.step:
                    self._steps_wrong.update(first + index for index, good in enumerate(right) if not good)

    def _count_start(self, problem: Problem, checked: Checked) -> None:
        """Count whether a later chunk gives what it would from the item's start, where that is another result."""
        call = checked.call
        if not call.chunk.offset or call.reading.failure or checked.expected is None:
            return
        # A task need not cope with a chunk that cannot come at the start.
        with suppress(Exception):
            afresh = problem.task.result_from(problem.item.start, call.chunk.part, call.chunk.final)
            self._telling_chunks += afresh != checked.expected
            self._afresh += afresh != checked.expected and call.reading.value == afresh

    def _sharing(self) -> Sharing:
        counts = self._prompts.values()
        calls = sum(map(sum, counts))
        if not calls:
            return Sharing()
        # Pairs that share a prompt grow with the square of the items, of which only the first were counted.
        scale = max(1, self._truths.total() / _SHARING_ITEMS)
        return Sharing(
            items_a_prompt=1 + scale * (sum(sum(count) ** 2 for count in counts) / calls - 1),
            error=sum(wrong for _, wrong in counts) / calls,
            repeats=sum(wrong * (right + wrong - 1) for right, wrong in counts),
            wrong_repeats=sum(wrong * (wrong - 1) for _, wrong in counts),
        )

    def facts(self) -> CellFacts:
        positions = range(1, max(self._steps_read, default=0) + 1)
        return CellFacts(
            **self._cell._asdict(),
            chance=self._can_be_guessed * max(self._truths.values(), default=0) / max(1, self._truths.total()),
            one_instance=self._one_instance,
            distinct_calls=None if self._keys is None else len(self._keys),
            served_models=sorted(self._served - {""}),
            cut_prompts=self._cut_prompts,
            oversize=self._oversize,
            skipped=self.skipped,
            tokens=fmean(self._tokens) if self._tokens else None,
            lost_by=dict(sorted(self._lost_by.items())),
            forgotten=self._forgotten,
            strange_states=len(self._strange),
            first_strange_state=next(iter(self._strange), None),
            elements=(fmean(self._elements.elements()), max(self._elements)) if self._elements else None,
            layout="numbered" if self._numbered else "flat",
            telling_chunks=self._telling_chunks,
            started_afresh=self._afresh,
            truth_in_prose=self._truth_in_prose,
            unread=self._unread,
            first_unread=self._first_unread,
            is_recorded=self._is_recorded,
            has_our_prompt=self._has_our_prompt and not self._is_recorded,
            reasoned=self._reasoned,
            requests=self._requests.hexdigest()[:16] if self._asked else None,
            sharing=self._sharing(),
            cost=self._cost and round(self._cost / self._truths.total(), 12),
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
