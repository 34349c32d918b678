"""Shards on Dask workers, which share the study's folder and nothing else.

The sweep is dealt into lanes. A lane runs one shard at a time on its own share of the concurrency, the rates and the
budget, so the whole keeps the limits with no lock between workers. What a lane has spent is read from its journal
files, so a shard that is run again after its worker died cannot spend twice.
"""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from math import isinf
from pathlib import Path
from uuid import uuid4

from cotscope.core.params import Params, Run
from cotscope.errors import UserError, model_in_params
from cotscope.files import Layout, write_text
from cotscope.models.budget import Budget, OverBudget
from cotscope.models.gate import Gate
from cotscope.session import Session
from cotscope.store import Journal, Record, Store
from cotscope.study import Shard, Study
from cotscope.study.replay import Replay
from cotscope.sweep.live.shards import CellTally, Sweep

_POLL_SECONDS = 0.5
_SILENCE_SECONDS = 30
_worker = threading.local()


@dataclass(frozen=True)
class Order:
    """All that a worker needs. It holds no API key: workers read their own environment."""

    shard: Shard
    root: Path
    journal: Path
    params: Params
    limits: Run
    dispatch: str
    lane: int
    retry_too_long: float
    hidden_tokens: int

    @property
    def writer(self) -> str:
        return f"{self.dispatch}-{self.lane}-"


@dataclass
class Receipt:
    """What a worker reports of its shard."""

    tally: CellTally
    failure: str | None = None
    over_budget: bool = False
    given_up: Sequence[str] = ()


class Dispatch:
    """The coordinator's side. While it is entered, a file tells the workers that it lives, or why it has stopped."""

    def __init__(self, replay: Replay, budget: Budget, gate: Gate, shards: list[Shard], threads: int) -> None:
        self.stalled = False
        self._name = f"dask-{uuid4().hex[:12]}"
        self._budget, self._gate = budget, gate
        self._journal = replay.study.layout.journal(replay.slug)
        # The conditions of a block have calls in common, which two workers would both buy.
        blocks: dict[object, list[Shard]] = defaultdict(list)
        for shard in shards:
            blocks[shard.cell.task, shard.cell.length, shard.start].append(shard)
        study, run = replay.study, budget.run
        calls_left = int(min(run.concurrency, budget.left()[0]))
        lanes = max(1, min(threads, len(blocks), calls_left))
        # Until a reply has shown what a call costs, one block goes alone.
        if budget.caps_cost and not budget.shown:
            lanes, blocks = 1, dict([next(iter(blocks.items()))])
        self.lanes: list[list[Order]] = [[] for _ in range(lanes)]
        for index, block in enumerate(blocks.values()):
            lane = index % lanes
            shared = (study.layout.root, self._journal, study.params, _share(run, budget, lane, lanes), self._name)
            self.lanes[lane] += [
                Order(shard, *shared, lane, replay.store.retry_too_long, budget.hidden_tokens) for shard in block
            ]

    async def __aenter__(self) -> None:
        self._beating = asyncio.create_task(self._beat())

    async def __aexit__(self, *_: object) -> None:
        self._beating.cancel()
        _heartbeat_file(self._journal, self._name).unlink(missing_ok=True)
        spent = self._budget.written_by(self._name)
        self._budget.spent, self.stalled = self._budget.spent.plus(spent), not spent.calls

    async def _beat(self) -> None:
        for beat in count():
            write_text(_heartbeat_file(self._journal, self._name), f"{beat} {self._gate.reason or ''}")
            await asyncio.sleep(_POLL_SECONDS)


def work_order(order: Order) -> Receipt:
    """Runs on a worker."""
    try:
        return asyncio.run(_work(order))
    except UserError as error:
        return _receipt(order, CellTally(), error)


def _receipt(order: Order, tally: CellTally, failure: UserError | None) -> Receipt:
    words = str(failure.worded(**model_in_params(order.shard.cell.model))) if failure else None
    return Receipt(tally, words, isinstance(failure, OverBudget))


async def _work(order: Order) -> Receipt:
    study, store = _opened(order)
    store.journal.writer = order.writer
    store.journal.refresh()
    async with Session(study.params.models[order.shard.cell.model], store, order.limits, order.root) as session:
        if session.budget.capped:
            session.budget.spent = session.budget.written_by(order.writer)
            session.budget.hidden_tokens = max(session.budget.hidden_tokens, order.hidden_tokens)
        sweep = Sweep(study, session, [order.shard])
        following = asyncio.create_task(_follow(_heartbeat_file(order.journal, order.dispatch), session.gate))
        await sweep.run()
        following.cancel()
    return replace(_receipt(order, sweep.tallies[order.shard.cell], sweep.failure), given_up=list(session.given_up))


async def _follow(heartbeat: Path, gate: Gate) -> None:
    """Stop when the coordinator says so, or when it has died: a new run may be asking for the same calls."""
    last, heard_at = "", time.monotonic()
    while not gate.reason:
        with suppress(OSError):
            said = heartbeat.read_text(encoding="utf-8")
            if said != last:
                last, heard_at = said, time.monotonic()
        reason = last.partition(" ")[2]
        if reason:
            gate.stop(UserError(reason))
        elif time.monotonic() - heard_at > _SILENCE_SECONDS:
            gate.stop(UserError("a Dask worker lost touch with the sweep. Workers must share the study's folder."))
        await asyncio.sleep(_POLL_SECONDS)


def _opened(order: Order) -> tuple[Study, Store]:
    """Each thread keeps the index of the store from one shard to the next."""
    if getattr(_worker, "dispatch", None) != order.dispatch:
        slug, layout = order.shard.cell.model, Layout(order.root)
        if not layout.params.is_file():
            raise UserError(f"a Dask worker cannot see {order.root}. Workers must share the study's folder.")
        store = Store(Record(layout.record(slug)), Journal(order.journal))
        store.retry_too_long = order.retry_too_long
        _worker.opened, _worker.dispatch = (Study(order.params, layout, stored=True), store), order.dispatch
    return _worker.opened


def _share(run: Run, budget: Budget, lane: int, lanes: int) -> Run:
    calls, cost = budget.left()

    def whole(amount: int) -> int:
        return amount // lanes + (lane < amount % lanes)

    return run.model_copy(
        update={
            "concurrency": whole(run.concurrency),
            "requests_per_minute": run.requests_per_minute and run.requests_per_minute / lanes,
            "tokens_per_minute": run.tokens_per_minute and run.tokens_per_minute / lanes,
            "max_calls": None if isinf(calls) else whole(max(0, int(calls))),
            "max_cost": None if isinf(cost) else max(0, cost) / lanes,
            "max_total_calls": None,
            "max_total_cost": None,
        }
    )


def _heartbeat_file(journal: Path, dispatch: str) -> Path:
    return journal / f"{dispatch}.heartbeat"
