"""An item as the page and `cotscope show` present it, and the sample of items that the page holds."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from cotscope.grading.items import Graded
from cotscope.kinds import kind_of
from cotscope.messages import text_of
from cotscope.replies import Reply
from cotscope.study.grid import Cell

# In a folder that `cotscope score` wrote, which has no reply store to show items from.
ALL_VIEWS = "replies.jsonl.gz"
_LONGEST_STATE = 120
PAGE_BYTES = 8_000_000
PAGE_ITEMS_PER_CELL = 40


def view_of(graded: Graded, whole: bool = False) -> dict[str, Any]:
    """Unless `whole`, a call shows its last message only."""
    task = graded.problem.task

    def shown(value: Any) -> str | None:
        return None if value is None else task.show(value)

    calls: list[dict[str, Any]] = [
        {
            "role": call.role,
            "chunk": call.chunk.number,
            "earlier": call.messages[:-1] if whole else len(call.messages) - 1,
            "prompt": text_of(call.messages[-1]),
            "reply": call.reply.said or call.reply.refusal,
            "reasoning": call.reply.reasoning or _inline_reasoning(call.reply),
            "given": task.show_start(call.state),
            "read": str(call.reading.value) if call.role == "tot_vote" else shown(call.reading.value),
            "true": shown(true),
            "failure": None if call.role == "tot_step" and not call.reply.failure else call.reading.failure,
        }
        for call, true, _, _ in graded.calls
    ]
    for call in calls:
        # A summary or notes would be shown twice.
        if call["read"] and len(call["read"]) > _LONGEST_STATE and call["read"] in call["reply"]:
            call["read"] = None
    view: dict[str, Any] = {
        "outcome": graded.outcome,
        "failure": graded.failure,
        "answer": shown(graded.reading.value),
        "trace_read": graded.trace_read,
    }
    return view | kind_of(task).view_of(graded) | {"calls": calls}


def _inline_reasoning(reply: Reply) -> str:
    return reply.text.rpartition(reply.answer)[0].strip() if reply.answer else reply.text


def item_view(by_condition: Mapping[str, Graded], whole: bool = False) -> dict[str, Any]:
    graded = next(iter(by_condition.values()))
    return {
        "item_id": graded.item.id,
        "input": graded.problem.task.in_brief(graded.item.input),
        **kind_of(graded.problem.task).view_of_input(graded),
        "truth": graded.problem.task.show(graded.item.truth),
        "conditions": {condition: view_of(graded, whole) for condition, graded in by_condition.items()},
    }


class Sample:
    """Whole items, under every condition, within a size that keeps the page small."""

    def __init__(self, groups: int) -> None:
        self.items: list[dict[str, Any]] = []
        self._share = PAGE_BYTES / max(1, groups)
        self._room = 0.0

    def take_from(self, cell: Cell, items: Sequence[Mapping[str, Graded]]) -> None:
        """First the items that show a new outcome or kind of failure for some condition, then the others."""
        labels = {name: getattr(cell, name) for name in ("model", "experiment", "task", "length")}
        self._room += self._share
        seen: set[tuple[str, str, str | None]] = set()
        with_new_outcomes: list[Mapping[str, Graded]] = []
        others: list[Mapping[str, Graded]] = []
        for item in items:
            outcomes = {(condition, graded.outcome, graded.failure) for condition, graded in item.items()}
            (others if outcomes <= seen else with_new_outcomes).append(item)
            seen |= outcomes
        for item in [*with_new_outcomes, *others][:PAGE_ITEMS_PER_CELL]:
            view = {**labels, **item_view(item)}
            size = len(json.dumps(view))
            if size > self._room:
                break
            self._room -= size
            self.items.append(view)
