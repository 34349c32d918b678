"""data/scores/probes.parquet, with a row for each probed step, and attention.parquet."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from cotscope.measurements import ATTENTION, PARTS, SHARES, Chances, Measurement
from cotscope.parsing.values import changed_fields
from cotscope.probes.passes import Pass
from cotscope.probes.questions import Probed, histories_of
from cotscope.protocols.problem import Problem
from cotscope.scores import ProbedTrace
from cotscope.study.grid import Cell, Grid, Shard
from cotscope.traces.sources import has_misleading_lookalike
from cotscope.traces.writing import Trace

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_PLACE = {"model": _TEXT, "experiment": _TEXT, "task": _TEXT}
PROBES = pa.schema(
    _PLACE
    | {"length": _WHOLE, "item_id": _TEXT, "view": _TEXT, "position": _WHOLE, "read": _REAL, "update": _REAL}
    | {"read_wrong": _REAL, "update_wrong": _REAL, "status": _TEXT, "greedy": _TEXT}
    | {"lengths": _TEXT, "template": _TEXT, "layout": _TEXT, "method": _TEXT, "reasoned": pa.bool_()}
    | {"recall": _REAL, "recall_wrong": _REAL, "epsilon": _REAL}
    | {"stale_values": _WHOLE, "distance": _WHOLE, "lookalike": pa.bool_()}
)
PER_TOKEN = [f"{name}_per_token" for name in SHARES[:3]]
ATTENTION_TABLE = pa.schema(
    _PLACE
    | {"length": _TEXT, "position": _WHOLE, "layer": _WHOLE}
    | dict.fromkeys([*ATTENTION, *PER_TOKEN], _REAL)
    | {"items": _WHOLE}
)

Row = dict[str, Any]


def labels_of(grid: Grid, cell: Cell, method: str) -> Row:
    """`method` is `prefill`, `turn` or `weights`."""
    labels = {"model": cell.model, "experiment": cell.experiment, "task": cell.task, "lengths": cell.length}
    layout = "numbered" if grid.prompter(cell).numbered else "flat"
    return labels | {"template": grid.probe(cell).template, "layout": layout, "method": method}


def first_trace(grid: Grid, cell: Cell) -> ProbedTrace:
    problem = next(grid.problems(Shard(cell, 0, 1)))
    lines = Trace(histories_of(problem).lines).text.splitlines()
    return ProbedTrace(
        **{name: getattr(cell, name) for name in (*_PLACE, "length")}, item_id=problem.item.id, lines=lines
    )


def replied_rows(problem: Problem, probed: list[Probed]) -> Iterator[Row]:
    item, steps = problem.item, problem.task.true_steps_of(problem.item)
    for question, reply, judgement in probed:
        position = question.step.number
        row: Row = {"length": len(item.input), "item_id": item.id, "view": question.view, "position": position}
        if question.view == "full":
            row["lookalike"] = has_misleading_lookalike(steps, position - 1)
        for part, right in (("read", judgement.read), ("update", judgement.update)):
            row |= {} if right is None else {part: float(right), f"{part}_wrong": float(not right)}
        yield row | {"status": judgement.status, "reasoned": reply.reasoned}


def measured_rows(one: Pass, measurement: Measurement) -> Iterator[Row]:
    def columns(part: str, chances: Chances | None) -> Row:
        return {part: chances.right, f"{part}_wrong": chances.wrong} if chances else {}

    for step in measurement.steps:
        row: Row = {"length": one.length, "item_id": one.item_id, "view": one.view, "position": step.position}
        row |= columns("read", step.read) | columns("update", step.update) | columns("recall", step.recall)
        if one.view == "full":
            row |= _surroundings(one, step.position - 1)
        if step.attention:
            row["epsilon"] = fmean(layer[ATTENTION.index("epsilon")] for layer in step.attention) / PARTS
        yield row | {"status": "scored", "greedy": step.greedy, "reasoned": False}


def _surroundings(one: Pass, at: int) -> Row:
    """For the step at this index: how many lines back the value that it needs is, and how many older ones there are."""
    step = one.steps[at]
    needed = set(changed_fields(step.before, step.after))
    holding = [
        line.number for line in one.trace.lines[:at] if not line.holds or needed.intersection(chain(*line.holds))
    ]
    return {
        "stale_values": len(holding[:-1]),
        "distance": step.number - max(holding, default=0),
        "lookalike": has_misleading_lookalike(one.steps, at),
    }


class AttentionMeans:
    """Over the items of one cell, by position and layer."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._sums: dict[int, Any] = defaultdict(float)
        self._items: dict[int, int] = defaultdict(int)

    def add(self, measurement: Measurement) -> None:
        for step in measurement.steps:
            if step.attention and step.tokens:
                figures = np.array(step.attention) / PARTS
                self._sums[step.position] += np.hstack([figures, figures[:, :3] / np.maximum(step.tokens, 1)])
                self._items[step.position] += 1

    def rows(self) -> Iterator[Row]:
        labels = {name: getattr(self._cell, name) for name in (*_PLACE, "length")}
        for position, items in sorted(self._items.items()):
            for layer, means in enumerate((self._sums[position] / items).tolist()):
                figures = dict(zip([*ATTENTION, *PER_TOKEN], means, strict=True))
                yield labels | {"position": position, "layer": layer, "items": items} | figures
