"""cotscope for notebooks: no DVC and no Prefect. Replies are kept in `folder`/.cotscope, so none is bought twice."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from cotscope.errors import MODEL, Interrupted, Key, UserError, at, note
from cotscope.files import Layout, find_study
from cotscope.kinds import kind_of
from cotscope.kinds.loading import TaskLike, task_of
from cotscope.models.spending import whole_study
from cotscope.params.fields import Whole, checked, validate
from cotscope.params.model import Model
from cotscope.params.sections import Experiment, Run
from cotscope.parsing.values import to_json
from cotscope.protocols import SSQ, Condition, parse_condition
from cotscope.protocols.problem import Problem, Reading
from cotscope.scoring.writer import ITEMS, item_row
from cotscope.session import Session
from cotscope.solver.solution import Solution
from cotscope.store.opening import own_store, shared_store
from cotscope.study.experiments import design_of
from cotscope.study.grid import Cell, Grid
from cotscope.sweep.failing import items_failed
from cotscope.sweep.live.shards import Sweep
from cotscope.tasks import Item, Task
from cotscope.tasks.items import name_items
from cotscope.tasks.loading.inputs import read_input

_SLUG = "notebook"


def run(
    task: TaskLike,
    condition: str | Sequence[str],
    model: Model | Mapping[str, Any],
    *,
    lengths: int | str | Sequence[int | str] | None = None,
    items: int | None = None,
    inputs: Sequence[Any] | None = None,
    seed: int = 0,
    folder: str | Path = ".",
    **limits: Any,
) -> pd.DataFrame:
    """Run a task under one condition or several. The rows are those of items.parquet.

    `inputs` replaces drawn items. `limits` are the keys of `run` in params.yaml, such as `max_cost`.
    """
    chosen = task_of(task)
    given = None if inputs is None else name_items(chosen, _inputs(inputs, chosen))
    spans = list(lengths) if isinstance(lengths, range) else lengths
    experiment = {"conditions": condition, "items": items, "lengths": lengths and {chosen.name: spans}}
    model = validate(Model, model, MODEL)
    rows = [
        item_row(
            cell, index, kind_of(chosen).grade(problem, reading, parse_condition(cell.condition).protocol.single_trace)
        )
        | {"model": model.name}
        for cell, index, problem, reading in _solved(chosen, given, model, experiment, seed, folder, limits)
    ]
    return pa.Table.from_pylist(rows, ITEMS).to_pandas()


def solve(
    task: TaskLike,
    input: Sequence[Any],
    model: Model | Mapping[str, Any],
    *,
    chunk_size: int = 10,
    template: str | None = None,
    folder: str | Path = ".",
    **limits: Any,
) -> Solution:
    """Solve one input in quarantined chunks of at most `chunk_size` elements. Its truth plays no part."""
    if chunk_size < 1:
        raise UserError("chunk_size must be 1 or more.")
    chosen = task_of(task)
    kind_of(chosen).check_even_chunks()
    given = read_input(input, chosen, solvable=False)
    item = Item(
        f"{chosen.name}-{sha256(to_json(given).encode()).hexdigest()[:12]}-0", given, None, chosen.start_of(given)
    )
    experiment = {"conditions": str(Condition(SSQ, -(-chosen.length(given) // chunk_size), template=template))}
    solved = _solved(chosen, [item], validate(Model, model, MODEL), experiment, 0, folder, limits, alone=False)
    if not solved:
        return Solution(None, "skipped", [], [])
    calls, last = solved[0].problem.calls, solved[0].reading
    states, replies = [call.reading.value for call in calls], [call.reply.answer for call in calls]
    return Solution(None if last.failure else last.value, last.failure, states, replies)


def load_scores(folder: str | Path = ".", table: str = "items") -> pd.DataFrame:
    """A study's "items" (a row for each model, item and condition), "steps" (for each call) or "probes"."""
    path = find_study(Path(folder)).scores / f"{table}.parquet"
    if table not in ("items", "steps", "probes") or not path.is_file():
        raise UserError(f'there is no {path}. The tables are "items", "steps" and "probes"; `dvc repro` writes them.')
    return pd.read_parquet(path)


def _inputs(inputs: Sequence[Any], task: Task[Any]) -> list[Any]:
    kind_of(task).check_given_inputs()
    if task.items_from_data:
        raise UserError("a task from data has its inputs, and their truths, in its own file.", at="inputs")
    read = []
    for index, given in enumerate(inputs):
        with at(f"inputs[{index}]"):
            if isinstance(given, str) and task.input_kind is not str:
                raise UserError("is text, but each input must be a list. For one input, write inputs=[[…]].")
            read.append(read_input(given, task))
    if not read:
        raise UserError("inputs is empty.")
    return read


def _seed(seed: Any) -> int:
    try:
        return checked(Whole, seed)
    except ValueError as error:
        raise UserError(error, at="seed") from None


class _Solved(NamedTuple):
    """One item whose protocol has run."""

    cell: Cell
    number: int
    problem: Problem
    reading: Reading


def _solved(
    task: Task[Any],
    given: list[Item] | None,
    model: Model,
    wanted: Any,
    seed: int,
    folder: str | Path,
    limits: Any,
    alone: bool = True,
) -> list[_Solved]:
    """On a thread and a loop of its own, so that it also works where a loop is running."""
    layout, limits = Layout(Path(folder).resolve()), validate(Run, limits, Key("run"))
    if limits.dask:
        raise UserError("dask is for studies; make one with `cotscope init`.")
    experiment = validate(Experiment, {"tasks": [task.name], **wanted}, Key("experiment"))
    design = design_of(experiment, {_SLUG: model}, layout.root, task, given)
    grid = Grid({_SLUG: design}, {_SLUG: model}, _seed(seed))
    stops: list[Callable[[], object]] = []

    async def buy_and_read() -> list[_Solved]:
        with (own_store if alone else shared_store)(layout, _SLUG) as store:
            async with Session(model, store, limits, layout.root) as session:
                loop, sweep, shards = asyncio.get_running_loop(), Sweep(grid, session), grid.shards(_SLUG)
                stops.append(lambda: loop.call_soon_threadsafe(session.gate.stop, Interrupted("interrupted")))
                with whole_study(layout, {_SLUG: model}, _SLUG, store, session.budget):
                    await sweep.run(shards)
                if sweep.failure:
                    raise sweep.failure
                if sweep.failed:
                    if not limits.skip_failing:
                        raise items_failed(sweep.failed, skipping=False)
                    note(f"warning: {items_failed(sweep.failed, skipping=True)}")
                skipped = {one[:2] for one in sweep.failed}
                # Read from the store, an item's calls are in the protocol's order, not in that of their arrival.
                return [
                    _Solved(shard.cell, index, problem, await protocol(problem, session.ask_for(problem.item.id)))
                    for shard in shards
                    for protocol in [grid.procedure(shard.cell).run]
                    for index, problem in enumerate(grid.problems(shard), shard.start)
                    if (shard.cell, problem.item.id) not in skipped
                ]

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(lambda: asyncio.run(buy_and_read()))
        try:
            return result.result()
        except KeyboardInterrupt:
            while not result.done():
                with suppress(RuntimeError):
                    for stop in stops:
                        stop()
                with suppress(TimeoutError):
                    result.exception(0.1)
            raise
