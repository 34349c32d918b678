"""What is counted for a cell while its items go by, since no report could afford to read every call."""

from collections import Counter, defaultdict
from contextlib import suppress
from hashlib import sha256
from statistics import fmean
from typing import Any

from cotscope.cost import dollars_for
from cotscope.grading.calls import Checked
from cotscope.grading.items import Graded
from cotscope.messages import text_of
from cotscope.params.model import Price
from cotscope.parsing.values import to_json
from cotscope.protocols.problem import Problem
from cotscope.scores import CellFacts, ChunkResults, Sharing
from cotscope.scoring.cut_prompts import cut_prompts
from cotscope.study.grid import Cell
from cotscope.tasks import Fold

_SHARING_ITEMS = 1000
_SHOWN_CHARACTERS = 120


class CellCounts:
    """Adds up a cell's `CellFacts`, item by item."""

    def __init__(self, cell: Cell, merged: bool, is_recorded: bool) -> None:
        self._facts = CellFacts(**cell._asdict(), chance=0, is_recorded=is_recorded)
        self.skipped = self._facts.skipped
        self._asked, self._can_be_guessed = False, True
        self._requests = sha256()
        self._cost: float | None = 0.0
        self._prompts: dict[int, list[int]] = defaultdict(lambda: [0, 0])
        """For each distinct prompt, its right and its wrong replies."""
        self._keys: set[str] | None = set() if merged else None
        self._truths: Counter[str] = Counter()
        self._elements: Counter[int] = Counter()
        self._tokens: list[int] = []
        self._served: set[str] = set()
        self._chunks: dict[int, ChunkResults] = defaultdict(ChunkResults)
        self._steps_read: Counter[int] = Counter()
        self._steps_wrong: Counter[int] = Counter()

    def add(self, graded: Graded, price: Price | None = None) -> None:
        facts, problem, calls = self._facts, graded.problem, graded.problem.calls
        facts.layout = "numbered" if problem.prompter.numbered else "flat"
        facts.one_instance = problem.task.has_one_instance
        facts.has_our_prompt = graded.has_our_prompt and not facts.is_recorded
        facts.truth_in_prose += graded.truth_in_prose
        facts.reasoning_tokens += problem.reasoning_tokens
        facts.reasoned += any(call.reply.reasoned for call in calls)
        facts.cut_prompts += cut_prompts(calls)
        if graded.outcome == "unparsed" and graded.failure == "format":
            facts.unread += 1
            facts.first_unread = facts.first_unread or calls[-1].reply.said[-_SHOWN_CHARACTERS:]
        if graded.lost_by:
            summary, had_been_kept = graded.lost_by
            facts.lost_by[summary] = facts.lost_by.get(summary, 0) + 1
            facts.forgotten += had_been_kept
        self._requests.update("".join(call.reply.key for call in calls).encode())
        self._asked |= bool(calls[0].reply.key)
        self._can_be_guessed = graded.can_be_guessed
        cost = dollars_for(problem.bills, price)
        self._cost = None if cost is None or self._cost is None else self._cost + cost
        self._truths[to_json(graded.item.truth)] += 1
        if graded.elements:
            self._elements[graded.elements] += 1
        if problem.upkeep:
            self._tokens.append(problem.tokens)
        for checked in graded.calls:
            self._count_call(problem, checked)

    def _count_call(self, problem: Problem, checked: Checked) -> None:
        call, task = checked.call, problem.fold
        self._served.add(call.reply.served_model)
        self._facts.oversize += call.reply.oversize
        if self._keys is not None:
            self._keys.add(call.reply.key)
        if call.role == "solve" and task.has_update_rule:
            _count_chunk(self._chunks[call.chunk.number], task, checked)
            self._count_start(problem, checked)
        if call.role == "solve" and checked.expected is not None and self._truths.total() <= _SHARING_ITEMS:
            prompt = hash(tuple(map(text_of, call.messages)))
            self._prompts[prompt][not task.counts_as_right(call.reading.value, checked.expected)] += 1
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
            self._facts.chunks_that_show_start += afresh != checked.expected
            self._facts.started_afresh += afresh != checked.expected and call.reading.value == afresh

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
        facts, items = self._facts, self._truths.total()
        facts.chance = self._can_be_guessed * max(self._truths.values(), default=0) / max(1, items)
        facts.distinct_calls = None if self._keys is None else len(self._keys)
        facts.served_models = sorted(self._served - {""})
        facts.tokens = fmean(self._tokens) if self._tokens else None
        facts.lost_by = dict(sorted(facts.lost_by.items()))
        facts.elements = (fmean(self._elements.elements()), max(self._elements)) if self._elements else None
        facts.requests = self._requests.hexdigest()[:16] if self._asked else None
        facts.reasoning_tokens = facts.reasoning_tokens and facts.reasoning_tokens / items
        facts.sharing = self._sharing()
        facts.cost = self._cost and round(self._cost / items, 12)
        facts.chunks = [self._chunks[number] for number in sorted(self._chunks)]
        positions = range(1, max(self._steps_read, default=0) + 1)
        facts.steps_read = [self._steps_read[position] for position in positions]
        facts.steps_right = [self._steps_read[position] - self._steps_wrong[position] for position in positions]
        return facts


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
