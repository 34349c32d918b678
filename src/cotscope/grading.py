"""One item under one condition: its outcome, its calls against the true states, and its first wrong step."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from cotscope.core.literals import plain
from cotscope.core.replies import Reply
from cotscope.core.values import to_json
from cotscope.protocols.problem import Call, Problem, Reading
from cotscope.tasks import Fold, Task
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.items import Item
from cotscope.tasks.reading import values_in
from cotscope.traces.cut_off import read_cut_off, read_maybe_cut_off
from cotscope.traces.known_states import read_against_states
from cotscope.traces.reader import carries_state, reader_for
from cotscope.traces.verdicts import Verdict

# Calls whose reply reports the state at the end of their chunk, or the answer.
_REPORTING = ("solve", "summary", "sample", "direct", "tot_finish", "got_revisit", "got_merge")

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_TAIL = 2000


class Checked(NamedTuple):
    call: Call
    true: Any
    """What the call should have reported had nothing gone wrong so far."""
    expected: Any
    """What it should have reported from the state that it was given."""
    verdict: Verdict | None


class FirstWrong(NamedTuple):
    step: int
    kind: str
    call: int
    line: int | None
    past_end: bool = False


@dataclass
class Graded:
    item: Item
    problem: Problem
    reading: Reading
    calls: list[Checked]
    trace_read: bool | None
    """Whether every call's steps could be read; None where the condition has no trace of steps."""
    steps_followed: int
    """Up to the first wrong step, the first unreadable call or the end of the chain."""
    first_wrong: FirstWrong | None
    carries_state: bool | None
    source: str | None = None
    """Where a reply that was recorded elsewhere stands in its file."""

    @property
    def outcome(self) -> str:
        return self.reading.outcome(self.item.truth)

    @property
    def truth_in_prose(self) -> bool:
        """Whether it is unparsed, though the last sentence of its last reply ends on the truth."""
        if self.outcome != "unparsed" or not self.calls or not (call := self.calls[-1].call).chunk.final:
            return False
        sentences = _SENTENCE_END.split(plain(call.reply.answer[-_TAIL:]).strip())
        return values_in(sentences[-1], self.problem.prompter.task.kind)[-1:] == [self.item.truth]

    def item_row(self) -> dict[str, Any]:
        replies, task = [checked.call.reply for checked in self.calls], self.problem.prompter.task
        billed = [reply for reply in replies if reply.finish_reason != "too_long"]
        hidden = (not self.trace_read if isinstance(task, DataTask) else self.trace_read is False) and any(
            map(_mostly_reasoning, replies)
        )
        return {
            "item_id": self.item.id,
            "length": task.length(self.item.input),
            "truth": to_json(self.item.truth),
            "answer": to_json(self.reading.value),
            "outcome": self.outcome,
            "calls": len(replies),
            "prompt_tokens": _total([reply.prompt_tokens for reply in billed]),
            "completion_tokens": _total([reply.completion_tokens for reply in billed]),
            "trace_read": self.trace_read,
            "steps_followed": self.steps_followed,
            "first_wrong_step": self.first_wrong and self.first_wrong.step,
            "error_kind": self.first_wrong and self.first_wrong.kind,
            "carries_state": self.carries_state,
            "steps_in_reasoning": hidden,
            "truth_in_prose": self.truth_in_prose,
            "source": self.source,
        }

    def step_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "item_id": self.item.id,
                "call": number,
                "role": call.role,
                "chunk": call.chunk.number,
                "key": call.reply.key,
                "state_given": to_json(call.state),
                "state_read": to_json(call.reading.value),
                "true_state": to_json(true),
                "failure": call.reading.failure,
                "prompt_tokens": call.reply.prompt_tokens,
                "completion_tokens": call.reply.completion_tokens,
            }
            for number, (call, true, _, _) in enumerate(self.calls, 1)
        ]


def grade(item: Item, problem: Problem, reading: Reading, single_trace: bool) -> Graded:
    """`single_trace` says that the item is one chain of thought, to which Figure 4's rule applies."""
    task = problem.prompter.task
    calls = _check_calls(task, item, problem)
    traced = [(n, one) for n, one in enumerate(calls) if one.call.role == "solve" and isinstance(task, Fold)]
    if isinstance(task, DataTask):
        # After a chunk has gone wrong, the data says nothing of the later ones.
        traced = [(n, one) for n, one in traced if task.knows_states and one.expected is not None]
    read = all(checked.verdict for _, checked in traced) if traced else None
    first, followed = None, 0
    for number, checked in takewhile(lambda pair: pair[1].verdict, traced):
        first = _first_wrong(checked, number)
        followed = first.step if first else followed + len(checked.verdict.right if checked.verdict else ())
        if first:
            break
    carries = None
    if single_trace and not isinstance(task, DataTask):
        flawless = bool(read) and not calls[0].call.reply.failure and (first is None or first.kind == "wrong_result")
        right = sum(calls[0].verdict.right) if calls[0].verdict else 0
        carries = flawless or (
            not (reply := calls[0].call.reply).oversize and carries_state(task, item.input, reply.answer, right)
        )
    return Graded(item, problem, reading, calls, read, followed, first, carries)


def _check_calls(task: Task[Any], item: Item, problem: Problem) -> list[Checked]:
    if not isinstance(task, Fold):
        truths = [item.truth if call.role in _REPORTING else None for call in problem.calls]
        return [Checked(call, true, true, None) for call, true in zip(problem.calls, truths, strict=True)]
    if isinstance(task, DataTask):
        return [_check_row_call(task, item, call) for call in problem.calls]
    checked, true_at = [], {0: task.start}
    for call in problem.calls:
        chunk, end = call.chunk, call.chunk.offset + len(call.chunk.part)
        if end not in true_at:
            true_at[end] = task.fold(true_at[chunk.offset], chunk.part)
        report = task.answer if chunk.final else task.report
        true = expected = report(true_at[end]) if call.role in _REPORTING else None
        if call.state != true_at[chunk.offset]:
            try:
                expected = report(task.fold(call.state, chunk.part))
            except Exception:
                # A task need not cope with a state that only a model could have made up.
                checked.append(Checked(call, true, None, None))
                continue
        checked.append(Checked(call, true, expected, _verdict(task, call) if call.role == "solve" else None))
    return checked


def _verdict(task: Fold[Any, Any], call: Call) -> Verdict | None:
    reply, trace = call.reply, (call.state, call.chunk.part, call.reply.answer)
    if reply.failure:
        return read_cut_off(task, *trace) if reply.failure == "truncated" and not reply.oversize else None
    if not reply.finish_reason and call.reading.failure:
        return read_maybe_cut_off(task, *trace)
    return reader_for(task).read(*trace)


def _check_row_call(task: DataTask, item: Item, call: Call) -> Checked:
    """What a chunk should report is known only where it starts from the true state."""
    chunk = call.chunk
    first, last = chunk.part[0].states, chunk.part[-1].states
    true = item.truth if chunk.final else last and last[1]
    on_course = not chunk.offset or (first is not None and call.state == first[0])
    traced = first and on_course and call.role == "solve" and not call.reply.failure
    verdict = read_against_states(task, chunk.part, call.reply.answer) if traced else None
    return Checked(call, true, true if on_course else None, verdict)


def _first_wrong(checked: Checked, number: int) -> FirstWrong | None:
    call, verdict = checked.call, checked.verdict
    if verdict and verdict.step and verdict.kind:
        return FirstWrong(call.chunk.offset + verdict.step, verdict.kind, number, verdict.line, verdict.past_end)
    if call.reading.value is not None and call.reading.value != checked.expected:
        return FirstWrong(call.chunk.offset + len(call.chunk.part), "wrong_result", number, None)
    return None


def _mostly_reasoning(reply: Reply) -> bool:
    """Some servers keep the reasoning to themselves, and only count its tokens."""
    return reply.reasoning_size > len(reply.answer) or 2 * (reply.reasoning_tokens or 0) > (
        reply.completion_tokens or 0
    )


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
