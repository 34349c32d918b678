"""data/scores: everything that a report may read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from cotscope.files import atomically, write_text
from cotscope.garbage import rare_collections
from cotscope.grading.items import Graded
from cotscope.kinds import kind_of
from cotscope.kinds.loading import described_task
from cotscope.params.model import Price
from cotscope.replies import Reply
from cotscope.scores import RecordedTree, StudyFacts, TaskFacts, TemplateFacts
from cotscope.scoring.cells import CellCounts
from cotscope.scoring.probes import ATTENTION_TABLE, PROBES
from cotscope.scoring.views import Sample
from cotscope.study.grid import Cell
from cotscope.tasks import Item, Task, Template
from cotscope.tasks.items import guessable
from cotscope.trace_sample import write_traces

_TEXT, _WHOLE, _TRUTH = pa.string(), pa.int64(), pa.bool_()
_CELL = {"model": _TEXT, "experiment": _TEXT, "task": _TEXT, "length": _WHOLE, "lengths": _TEXT, "condition": _TEXT}
_TOKENS = {"prompt_tokens": _WHOLE, "completion_tokens": _WHOLE}
ITEMS = pa.schema(
    _CELL
    | {"item_id": _TEXT, "item_index": _WHOLE, "truth": _TEXT, "answer": _TEXT, "outcome": _TEXT, "calls": _WHOLE}
    | _TOKENS
    | {"trace_read": _TRUTH, "steps_followed": _WHOLE, "first_wrong_step": _WHOLE, "error_kind": _TEXT}
    | {"carries_state": _TRUTH, "steps_in_reasoning": _TRUTH, "truth_in_prose": _TRUTH, "source": _TEXT}
    | {"failure": _TEXT, "steps": _WHOLE, "slip": _TEXT}
)
STEPS = pa.schema(
    _CELL
    | {"item_id": _TEXT, "call": _WHOLE, "role": _TEXT, "chunk": _WHOLE, "key": _TEXT}
    | {"state_given": _TEXT, "state_read": _TEXT, "true_state": _TEXT, "failure": _TEXT}
    | _TOKENS
)
_GROUP_ROWS = 20_000


class _Rows:
    """Rows on their way into a parquet file."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._held: list[Any] = []

    def add(self, rows: list[dict[str, Any]]) -> None:
        self._held.append(pa.Table.from_pylist(rows, self._writer.schema))
        if sum(map(len, self._held)) >= _GROUP_ROWS:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self._writer.write_table(pa.concat_tables(self._held))
            self._held.clear()


class ScoreWriter:
    """Writes the files of data/scores.

    `about` holds the seed, the models and the experiments. `groups` counts models × tasks × lengths.
    """

    def __init__(self, folder: Path, about: StudyFacts, groups: int) -> None:
        self.sample = Sample(groups)
        self._folder = folder
        self._about = about
        self._cells: dict[Cell, CellCounts] = {}
        self._trees: dict[str, tuple[tuple[int, int], RecordedTree]] = {}
        self._times: dict[str, tuple[float, float]] = {}
        self._hash = sha256()
        self._while_open = ExitStack()

    def __enter__(self) -> Self:
        self._while_open.enter_context(rare_collections())
        self._items, self._steps = self._open("items", ITEMS), self._open("steps", STEPS)
        self.probes, self.attention = self._open("probes", PROBES), self._open("attention", ATTENTION_TABLE)
        return self

    def __exit__(self, *fault: Any) -> None:
        if fault[0] is None:
            for rows in (self._items, self._steps, self.probes, self.attention):
                rows.flush()
        self._while_open.__exit__(*fault)
        if fault[0] is None:
            write_text(self._folder / "study.json", self._summary().model_dump_json() + "\n")
            write_traces(self._folder, self.sample.items)

    def add(
        self, cell: Cell, items: Iterable[tuple[int, Graded]], skipped: Iterable[str] = (), price: Price | None = None
    ) -> None:
        """Graded items of one cell, each with the index that pairs it across conditions."""
        if cell not in self._cells:
            merged = bool(self._about.models[cell.model].merge)
            self._cells[cell] = CellCounts(cell, merged, is_recorded=self._about.is_log)
        self._cells[cell].skipped += skipped
        item_rows, step_rows = [], []
        for index, graded in items:
            row = item_row(cell, index, graded)
            item_rows.append(row)
            labels = {name: row[name] for name in _CELL}
            step_rows += [labels | step for step in graded.step_rows()]
            self._cells[cell].add(graded, price)
            self._note(cell, graded)
        self._items.add(item_rows)
        self._steps.add(step_rows)

    def rests_on(self, model: str, item_id: str, reply: Reply) -> None:
        """Take a reply or a measurement into the data's hash and dates."""
        self._hash.update(f"{item_id}\0{reply.key}\0{reply.text}{reply.tool_calls or ''}\0".encode(errors="replace"))
        if reply.time:
            first, last = self._times.get(model, (reply.time, reply.time))
            self._times[model] = min(first, reply.time), max(last, reply.time)

    def _open(self, name: str, schema: Any) -> _Rows:
        path = self._while_open.enter_context(atomically(self._folder / f"{name}.parquet"))
        return _Rows(self._while_open.enter_context(pq.ParquetWriter(path, schema, compression="zstd")))

    def _note(self, cell: Cell, graded: Graded) -> None:
        for checked in graded.calls:
            self.rests_on(cell.model, graded.item.id, checked.call.reply)
        # Figure 3 shows the first search that went furthest and had most rounds with votes, right or wrong.
        search = graded.problem.rounds
        if search:
            rank = len(search), sum(any(round_.votes) for round_ in search)
            if rank > self._trees.get(cell.experiment, ((0, 0),))[0]:
                task = graded.problem.task
                facts = {"item_id": graded.item.id, "input": task.inline(graded.item.input), "outcome": graded.outcome}
                self._trees[cell.experiment] = rank, RecordedTree(**cell._asdict(), **facts, rounds=search)

    def _summary(self) -> StudyFacts:
        dates = {
            model: [datetime.fromtimestamp(time, UTC).date().isoformat() for time in times]
            for model, times in self._times.items()
        }
        found = {
            "cotscope": version("cotscope"),
            "data_hash": self._hash.hexdigest(),
            "dates": dates,
            "trees": {experiment: tree for experiment, (_, tree) in self._trees.items()},
            "cells": [counts.facts() for counts in self._cells.values()],
        }
        return self._about.model_copy(update=found)


def item_row(cell: Cell, index: int, graded: Graded) -> dict[str, Any]:
    return cell._asdict() | {"lengths": cell.length, "item_index": index} | graded.item_row()


def about_task(
    task: Task[Any], templates: Mapping[str, Template], rows: Sequence[Item] = (), spelling: str | None = None
) -> TaskFacts:
    """`spelling` is how params.yaml names the task."""
    texts = {name: TemplateFacts(writes=t.writes, reconstructed=t.reconstructed) for name, t in templates.items()}
    kind = kind_of(task)
    return TaskFacts(
        level=task.level,
        question=task.question,
        state_count=task.state_count,
        words=kind.words,
        has_one_instance=task.has_one_instance,
        has_a_horizon="horizon" in kind.searches,
        length_unit=task.length_unit,
        usual_condition=kind.usual_condition,
        step_unit=task.step_unit,
        probeable=task.has_true_states,
        code_file=spelling if spelling and not described_task(kind.description()) else None,
        example_row=kind.example_row(),
        memory=task.carried_between_chunks.name if task.carried_between_chunks else "state",
        each_to_add=kind.each_to_add(),
        lacks=list(task.missing_features),
        guess=guessable(task, rows),
        templates=texts,
    )
