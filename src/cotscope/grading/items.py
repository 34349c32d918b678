"""One item under one condition: its outcome, its calls against the true states, and its first wrong step."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from cotscope.grading.calls import Checked, check_call, has_steps, judge_steps
from cotscope.grading.lists import fault_in_list
from cotscope.parsing.literals import plain
from cotscope.parsing.non_answers import breaks_off, cannot_tell, is_refusal
from cotscope.parsing.values import to_json
from cotscope.protocols.problem import Problem, Reading
from cotscope.replies import Reply
from cotscope.scores import Slip
from cotscope.tasks import Item, Task
from cotscope.tasks.reading import values_in
from cotscope.traces.cut_off import read_maybe_cut_off
from cotscope.traces.endings import before_the_gap, runs_on
from cotscope.traces.reader import carries_state
from cotscope.traces.sources import WrongValue, wrong_answer, wrong_value

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_TAIL = 2000


class FirstWrong(NamedTuple):
    """An item's first wrong step, counted over the whole input, with the call and the line that hold it."""

    step: int
    kind: str
    call: int
    line: int | None
    past_end: bool = False


@dataclass
class Graded:
    """An item after its protocol has run, with all that can be said of how it went."""

    problem: Problem
    reading: Reading
    calls: list[Checked]
    trace_read: bool | None = None
    """Whether every call's steps could be read; None where the condition has no trace of steps."""
    steps_followed: int = 0
    """Up to the first wrong step, the first unreadable call or the end of the chain."""
    first_wrong: FirstWrong | None = None
    carries_state: bool | None = None
    source: str | None = None
    """Where a reply that was recorded elsewhere stands in its file."""
    has_our_prompt: bool = True
    """False where the user's own prompt was sent, which need not ask for any steps."""
    elements: int | None = None
    """What its chunks are counted in, where that may differ from its length."""
    can_be_guessed: bool = True

    @property
    def item(self) -> Item:
        return self.problem.item

    @property
    def outcome(self) -> str:
        return self.problem.outcome(self.reading)

    @property
    def failure(self) -> str | None:
        """The first thing that went wrong in a failed item, as one of `FAILURE_KINDS`."""
        if self.outcome == "correct":
            return None
        if self.first_wrong:
            return _kind_of_step(self.first_wrong.kind, self.first_wrong.past_end)
        task, call = self.problem.task, self.calls[-1].call
        reply, length = call.reply, task.length(call.chunk.part)
        is_a_list = self.works_through_a_list
        if self.outcome in ("truncated", "too_long"):
            loops = reply.finish_reason == "repeat_limit"
            past_the_input = is_a_list and runs_on(reply.answer, length)
            return "ran_on" if loops or past_the_input else "cut_off"
        if self.outcome == "refused":
            return "refused"
        written = before_the_gap(reply.answer, length) if is_a_list else None
        if written is None:
            return _why_unread(reply) if self.outcome == "unparsed" else self._why_wrong()
        verdict = None
        if task.has_update_rule:
            verdict = read_maybe_cut_off(self.problem.fold, call.state, call.chunk.part, written)
        return _kind_of_step(verdict.kind, verdict.past_end) if verdict and verdict.kind else "stopped_early"

    def _why_wrong(self) -> str:
        answer, truth, agree = self.reading.value, self.item.truth, self.problem.task.counts_as_right
        if isinstance(answer, list) and isinstance(truth, list):
            return fault_in_list(answer, truth, lambda said, true: agree([said], [true]))
        return "wrong_answer"

    @property
    def works_through_a_list(self) -> bool:
        """Whether its last call did."""
        chunk = self.calls[-1].call.chunk
        return isinstance(chunk.part, list) and not chunk.is_finish

    @property
    def steps(self) -> int:
        """Its length in the unit of the horizon."""
        return self.problem.task.steps_needed(self.item.input) or 0

    @property
    def lost_by(self) -> tuple[int, bool] | None:
        """The summary that lost the fact which it needed, and whether an earlier one had kept that."""
        return None

    @cached_property
    def wrong_value(self) -> WrongValue | None:
        """What the first wrong step wrote, and where that may have come from. Steps count within their call."""
        first, task = self.first_wrong, self.problem.fold
        if not (first and first.kind != "wrong_result" and task.has_update_rule):
            return None
        call, _, _, verdict = self.calls[first.call]
        # An unclear step that names an element is from a trace whose elements cannot be trusted.
        if not (verdict and verdict.said) or (first.kind == "unclear" and verdict.said[0] is not None):
            return None
        examples = [task.walk(*example) for example in self.problem.prompter.example_inputs]
        steps = task.walk(call.state, call.chunk.part)
        return wrong_value(task, steps, first.step - call.chunk.offset - 1, verdict.said, examples)

    @property
    def slip(self) -> Slip | None:
        """Its first wrong value: that of a step, or else its answer, if that is a state."""
        if self.wrong_value:
            return self.wrong_value.slip
        task = self.problem.task
        states_read = self.trace_read and all(one.verdict.has_states for one in self.calls if one.verdict)
        if self.failure != "wrong_answer" or states_read or not task.has_true_states:
            return None
        steps = task.true_steps_of(self.item)
        is_state = bool(steps) and steps[-1].after == self.item.truth
        return wrong_answer(self.problem.fold, steps, self.reading.value) if is_state else None

    @property
    def truth_in_prose(self) -> bool:
        """Whether it is unparsed, though the last sentence of its last reply ends on the truth."""
        if self.outcome != "unparsed" or not self.calls or not self.calls[-1].call.chunk.final:
            return False
        sentences = _SENTENCE_END.split(plain(self.calls[-1].call.reply.answer[-_TAIL:]).strip())
        return values_in(sentences[-1], self.problem.task.kind)[-1:] == [self.item.truth]

    def item_row(self) -> dict[str, Any]:
        replies, task = [checked.call.reply for checked in self.calls], self.problem.task
        billed = [reply for reply in replies if reply.finish_reason != "too_long"]
        unread = self.trace_read is False if self.has_our_prompt else not self.trace_read
        hidden = unread and any(map(_mostly_reasoning, replies))
        slip = self.slip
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
            "failure": self.failure,
            "steps": self.steps,
            "slip": slip and to_json(slip),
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


def grade(problem: Problem, reading: Reading, single_trace: bool) -> Graded:
    """Grade a problem by the steps of its calls. `single_trace` says that Figure 4's rule applies to it."""
    task = problem.task
    states = task.true_states_of(problem.item, problem.cuts)
    calls = [check_call(problem, call, states) for call in problem.calls]
    traced = {
        number: checked._replace(verdict=judge_steps(problem, checked, states))
        for number, checked in enumerate(calls)
        if has_steps(problem, checked, states)
    }
    calls = [traced.get(number, checked) for number, checked in enumerate(calls)]
    read = all(checked.verdict for checked in traced.values()) if traced else None
    first, followed = None, 0
    for number, checked in traced.items():
        if first or not checked.verdict:
            break
        first = _first_wrong(task, checked, number)
        followed = first.step if first else followed + len(checked.verdict.right)
    carries = _carries_state(problem, calls[0], first) if single_trace else None
    return Graded(problem, reading, calls, read, followed, first, carries)


def _carries_state(problem: Problem, checked: Checked, first: FirstWrong | None) -> bool:
    """Figure 4's rule, for the one call of a chain of thought."""
    reply, verdict = checked.call.reply, checked.verdict
    if verdict and verdict.has_states and not reply.failure and (first is None or first.kind == "wrong_result"):
        return True
    right = sum(verdict.right) if verdict and verdict.has_states else 0
    return not reply.oversize and carries_state(problem.task, problem.item.input, reply.answer, right)


def _first_wrong(task: Task[Any], checked: Checked, number: int) -> FirstWrong | None:
    call, verdict = checked.call, checked.verdict
    if verdict and verdict.step and verdict.kind:
        return FirstWrong(call.chunk.offset + verdict.step, verdict.kind, number, verdict.line, verdict.past_end)
    # Steps that write no state do not lead to a result, so none can be at odds with them.
    if not (verdict and verdict.has_states) or call.reading.value is None:
        return None
    if not task.counts_as_right(call.reading.value, checked.expected):
        last = len(call.chunk.part if task.has_true_states else verdict.right)
        return FirstWrong(call.chunk.offset + last, "wrong_result", number, None)
    return None


def _why_unread(reply: Reply) -> str:
    """The kind of failure of a reply that holds no answer."""
    text = reply.said
    if not text:
        return "empty"
    if is_refusal(text) or cannot_tell(text):
        return "cannot_tell" if cannot_tell(text) else "refused"
    # Only a log can lack the reason why a reply ended.
    return "broke_off" if not reply.finish_reason and breaks_off(text) else "format"


def _kind_of_step(error_kind: str, past_end: bool) -> str:
    """The kind of failure that a first wrong step makes of its chain."""
    if past_end and error_kind in ("skipped", "repeated"):
        return "stopped_early" if error_kind == "skipped" else "ran_on"
    return {"skipped": "misread", "repeated": "misread", "unclear": "wrong_answer"}.get(error_kind, error_kind)


def _mostly_reasoning(reply: Reply) -> bool:
    """Some servers keep the reasoning to themselves, and only count its tokens."""
    hidden, written = reply.reasoning_tokens or 0, reply.completion_tokens or 0
    return reply.reasoning_size > len(reply.answer) or 2 * hidden > written


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
