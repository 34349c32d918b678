"""cotscope for notebooks: no DVC and no Prefect. Replies are kept in `folder`/.cotscope, so none is bought twice."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

from cotscope.errors import UserError, at
from cotscope.files import Layout, find_study
from cotscope.params import Model
from cotscope.replay import Replay
from cotscope.scoring.stage import graded_items
from cotscope.scoring.writer import ITEMS, item_row
from cotscope.study import Study
from cotscope.study.inputs import read_input
from cotscope.study.own_tasks import check_task, load_task
from cotscope.study.params_file import validate
from cotscope.sweep.buyer import Buyer
from cotscope.sweep.job import Job
from cotscope.sweep.keeping import own_store
from cotscope.tasks import BUILT_IN, Task, built_in
from cotscope.tasks.items import Item, name_items
from cotscope.values import to_json

T = TypeVar("T")
TaskLike = str | Path | Task[Any] | type[Task[Any]]
"""A built-in task's name, a Python file, or a task or its class."""
_SLUG = "notebook"


@dataclass(frozen=True)
class Solution:
    """`answer` is None if the chain broke off; `failure` then says why. `states` are those that the chunks reported."""

    answer: Any
    failure: str | None
    states: list[Any]
    replies: list[str]


@contextmanager
def _own_words() -> Iterator[None]:
    """A notebook has arguments, not keys in params.yaml."""
    try:
        yield
    except UserError as error:
        message = re.sub(
            rf"params\.yaml: |experiments\.{_SLUG}\.|(?<!\w)run\.(?=\w)|; `cotscope plan`[^.]*", "", str(error)
        )
        raise UserError(re.sub(rf"models\.{_SLUG}|^{_SLUG}", "model", message)) from None


@_own_words()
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
    chosen = _task(task)
    given = None if inputs is None else name_items(chosen, _inputs(inputs, chosen))
    spans = list(lengths) if isinstance(lengths, range) else lengths
    experiment = {"conditions": condition, "items": items, "lengths": lengths and {chosen.name: spans}}
    study = _study(chosen, given, model, experiment, seed, folder, limits)

    async def rows(replay: Replay) -> list[dict[str, Any]]:
        return [
            item_row(shard.cell, index, graded) | {"model": replay.model.name}
            for shard in study.shards(_SLUG)
            for index, graded in enumerate([one async for one in graded_items(replay, shard)], shard.start)
        ]

    return pa.Table.from_pylist(_with_replies(study, rows), ITEMS).to_pandas()


@_own_words()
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
    chosen = _task(task)
    given = read_input(input, chosen, solvable=False)
    item = Item(f"{chosen.name}-{sha256(to_json(given).encode()).hexdigest()[:12]}-0", given, None)
    condition = f"ssq-{-(-chosen.length(given) // chunk_size)}" + (f"+{template}" if template else "")
    study = _study(chosen, [item], model, {"conditions": condition}, 0, folder, limits)

    async def solution(replay: Replay) -> Solution:
        (replayed,) = [one async for one in replay.run(study.shards(_SLUG)[0])]
        calls, last = replayed.problem.calls, replayed.problem.calls[-1].reading
        states, replies = [call.reading.value for call in calls], [call.reply.answer for call in calls]
        return Solution(None if last.failure else last.value, last.failure, states, replies)

    return _with_replies(study, solution)


def load_scores(folder: str | Path = ".", table: str = "items") -> pd.DataFrame:
    """A study's "items" (a row for each model, item and condition) or "steps" (a row for each call)."""
    path = find_study(Path(folder)).scores / f"{table}.parquet"
    if table not in ("items", "steps") or not path.is_file():
        raise UserError(f'there is no {path}. The tables are "items" and "steps", and `dvc repro` writes them.')
    return pd.read_parquet(path)


def _task(task: TaskLike) -> Task[Any]:
    if isinstance(task, str | Path):
        if not str(task).endswith(".py"):
            return built_in(str(task))
        with at(str(task)):
            return load_task(Path(task))
    made = task() if isinstance(task, type) else task
    if getattr(made, "name", None) not in BUILT_IN or type(made) is not type(built_in(made.name)):
        with at(type(made).__name__):
            check_task(made)
    return made


def _inputs(inputs: Sequence[Any], task: Task[Any]) -> list[Any]:
    read = []
    for index, given in enumerate(inputs):
        with at(f"inputs[{index}]"):
            if isinstance(given, str) and task.input_kind is not str:
                raise UserError("is text, but each input must be a list. For one input, write inputs=[[…]].")
            read.append(read_input(given, task))
    if not read:
        raise UserError("inputs is empty.")
    return read


def _study(
    task: Task[Any], given: list[Item] | None, model: Any, experiment: Any, seed: int, folder: str | Path, limits: Any
) -> Study:
    settings = model.model_dump(exclude_unset=True) if isinstance(model, Model) else model
    experiments = {_SLUG: {"tasks": [task.name], **experiment}}
    params = validate({"seed": seed, "models": {_SLUG: settings}, "experiments": experiments, "run": limits})
    if params.run.dask:
        raise UserError("dask is for studies; make one with `cotscope init`.")
    return Study(
        params, Layout(Path(folder).resolve()), own={task.name: task}, given={task.name: given} if given else {}
    )


def _with_replies(study: Study, read: Callable[[Replay], Awaitable[T]]) -> T:
    """On a thread and a loop of its own, so that it also works where a loop is running."""
    stops: list[Callable[[], object]] = []

    async def buy_and_read() -> T:
        with own_store(study.layout, _SLUG) as store:
            replay = Replay(study, _SLUG, store)
            if lacking := await replay.unfinished(study.shards(_SLUG)):
                buyer, loop = Buyer(replay, study.params.run), asyncio.get_running_loop()
                stops.append(lambda: loop.call_soon_threadsafe(buyer.client.gate.stop, UserError("interrupted")))
                job = Job(replay, buyer, list(lacking))
                try:
                    await job.overlap(job.work)
                finally:
                    await buyer.close()
                if job.failure:
                    raise UserError(job.failure)
            return await read(replay)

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
