"""Where a reader is shown an item's first wrong step, and the sentence that goes with the mark."""

from typing import Any

from cotscope.grading.items import FirstWrong, Graded
from cotscope.traces.segments import numbered_runs

_ORIGINS = {
    "stale_state": "the older value from {}",
    "other_field": "another field's value, from {}",
    "neighbour": "the element of {}",
    "lookalike": "the element of {}, which follows the same few elements",
    "example": "{} of a worked example",
}


def mark_of(graded: Graded, first: FirstWrong) -> dict[str, Any]:
    """The mark for a first wrong step.

    `line` is a line of the reply that is wrong, and `gap` one before which a step is missing. `origin`, if it is there,
    is the line that the wrong value may have come from. All count from 0.
    """
    checked = graded.calls[first.call]
    call, offset = checked.call, checked.call.chunk.offset
    task = graded.problem.fold
    facts = _facts(graded, first)
    line, gap = first.line, None
    if first.kind == "wrong_result":
        lines = enumerate(call.reply.answer.split("\n"))
        kind = task.kind_of_result(call.chunk.final)
        line = max((index for index, text in lines if task.result_in(text, kind) is not None), default=None)
        said, expected = task.show(call.reading.value), task.show(checked.expected)
        text = f"Every step is right, but the result is not: it says {said}, where the steps lead to {expected}."
    elif first.kind == "repeated" and first.past_end:
        text = f"The input of this call ends with step {first.step}, but the trace goes on with the marked line."
    elif first.kind == "skipped" and first.line is not None:
        line, gap = None, first.line + first.past_end
        text = f"First wrong step: {first.step}, which is left out at the mark. {facts}".rstrip()
    else:
        text = f"First wrong step: {first.step} ({first.kind.replace('_', ' ')}). {facts}"
    if offset and first.kind != "wrong_result":
        text += (
            f" This call starts at element {offset + 1} of the input, so the trace calls that step "
            f"{first.step - offset}."
        )
    mark = {"step": first.step, "kind": first.kind, "call": first.call, "line": line, "gap": gap, "text": text}
    origin = graded.wrong_value and graded.wrong_value.fitting
    if origin and line is not None:
        place = f"step {origin.step}" if origin.step else "the start"
        if origin.step and offset:
            place += " of this call"
        fits = _ORIGINS[origin.source].format(place)
        if origin.source in ("stale_state", "other_field"):
            steps = task.walk(call.state, call.chunk.part[: origin.step])
            fits += f", where the state was {task.show_state(steps[-1].after if steps else call.state)}"
        mark["text"] = f"{text} What it wrote fits {fits}, though that may be chance."
        mark["origin"] = None if origin.source == "example" else _line_of(origin.step, call.reply.answer, line)
    return mark


def _facts(graded: Graded, first: FirstWrong) -> str:
    """What the first wrong step should have been."""
    call, _, _, verdict = graded.calls[first.call]
    task = graded.problem.fold
    if verdict and verdict.wanted:
        return f"A faultless trace has “{verdict.wanted}” there."
    if not task.has_true_states:
        return ""
    if task.has_update_rule:
        step = task.walk(call.state, call.chunk.part)[first.step - call.chunk.offset - 1]
    else:
        step = task.true_steps_of(graded.item)[first.step - 1]
    return (
        f"The element is {task.show_element(step.element)}; the true state after it is {task.show_state(step.after)}."
    )


def _line_of(step: int, reply: str, marked: int) -> int | None:
    """The line of this step, in the run of numbered steps that holds the marked line."""
    runs = (run for run in numbered_runs(reply) if any(one.line == marked for one in run))
    return next((one.line for one in next(runs, []) if one.number == step and one.line != marked), None)
