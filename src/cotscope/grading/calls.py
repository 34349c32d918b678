"""One call beside what it should have reported, and the choice of a reader for its steps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cotscope.protocols.problem import Call, Problem
from cotscope.tasks import Fold
from cotscope.traces.cut_off import read_cut_off, read_maybe_cut_off
from cotscope.traces.in_template import template_reader
from cotscope.traces.in_template.following import TemplateReader
from cotscope.traces.known_states import read_against_states
from cotscope.traces.reader import reader_for
from cotscope.traces.verdicts import Verdict

# Calls whose reply reports the state at the end of their chunk, or the answer.
_REPORTING = ("solve", "summary", "sample", "finish", "direct", "tot_finish", "got_revisit", "got_merge")


class Checked(NamedTuple):
    """A call beside what it should have reported, and the verdict on its steps if they could be read."""

    call: Call
    true: Any
    """What the call should have reported had nothing gone wrong so far."""
    expected: Any
    """What it should have reported from the state that it was given."""
    verdict: Verdict | None


def check_call(problem: Problem, call: Call, states: Mapping[int, Any]) -> Checked:
    """Set a call against the item's true `states`, if they are known."""
    chunk = call.chunk
    if call.role not in _REPORTING:
        return Checked(call, None, None, None)
    true = problem.item.truth if chunk.final else None
    if states and not chunk.final:
        true = problem.fold.report(states[chunk.offset + len(chunk.part)])
    expected = true
    if chunk.offset and not (states and call.state == states[chunk.offset]):
        try:
            expected = problem.task.result_from(call.state, chunk.part, chunk.final)
        except Exception:
            # A task need not cope with a state that only a model could have made up.
            return Checked(call, true, None, None)
    return Checked(call, true, expected, None)


def has_steps(problem: Problem, checked: Checked, states: Mapping[int, Any]) -> bool:
    task = problem.task
    if checked.call.role != "solve":
        return False
    if states:
        # After a chunk has gone wrong, data says nothing of the later ones.
        return task.has_update_rule or checked.expected is not None
    return not task.items_from_data and bool(template_reader(task, problem.prompter.template))


def judge_steps(problem: Problem, checked: Checked, states: Mapping[int, Any]) -> Verdict | None:
    task, call = problem.fold, checked.call
    reply, chunk = call.reply, call.chunk
    if checked.expected is None:
        return None
    if states and not task.has_update_rule:
        after = [states[chunk.offset + number] for number in range(1, len(chunk.part) + 1)]
        return None if reply.failure else read_against_states(task, after, reply.answer)
    if reply.failure not in (None, "truncated") or reply.oversize:
        return None
    in_prose = _read_as_prose(task, call) if states else None
    reader = template_reader(task, problem.prompter.template)
    is_faultless = in_prose and not in_prose.step
    if not reader or (is_faultless and not reply.failure):
        return in_prose
    exact = reader.read(call.state, chunk.part, reply.answer, cut_off=bool(reply.failure))
    if is_faultless:
        # Of a reply that was cut off, the reader of prose has seen only as many steps as the input has.
        return exact if exact and exact.past_end else in_prose
    if not exact:
        is_false = in_prose and (in_prose.step or 0) <= reader.steps_as_asked(call.state, chunk.part, reply.answer)
        return None if is_false else in_prose
    if exact.step == 1 and _adds_its_start_last(task, reader, checked):
        return in_prose
    is_as_full = in_prose and in_prose.step == exact.step and (in_prose.said or not (exact.said or exact.wanted))
    return in_prose if is_as_full else exact


def _adds_its_start_last(task: Fold[Any, Any], reader: TemplateReader, checked: Checked) -> bool:
    """A trace may count from the task's own start, and add the state that it was given at the end."""
    call = checked.call
    if not task.has_update_rule or call.state == task.start or call.reading.value != checked.expected:
        return False
    afresh = reader.read(task.start, call.chunk.part, call.reply.answer, cut_off=False)
    return not (afresh and afresh.step)


def _read_as_prose(task: Fold[Any, Any], call: Call) -> Verdict | None:
    trace = call.state, call.chunk.part, call.reply.answer
    if call.reply.failure:
        return read_cut_off(task, *trace)
    if not call.reply.finish_reason and call.reading.failure:
        return read_maybe_cut_off(task, *trace)
    return reader_for(task).read(*trace)
