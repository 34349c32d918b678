"""Shards on Dask workers, which share the study's folder and nothing else.

The sweep is dealt into lanes. A lane runs one shard at a time on its own share of the concurrency, the rates and the
budget, so the whole keeps the limits with no lock between workers. What a lane has spent is read from its journal
files, so a shard that is run again after its worker died cannot spend twice.
"""

import asyncio
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from cotscope.errors import UserError
from cotscope.files import Layout, write_text
from cotscope.models.budget import Budget, OverBudget
from cotscope.models.gate import Gate
from cotscope.models.store import Journal, Record, Store
from cotscope.params import Params, Run
from cotscope.replay import Replay
from cotscope.study import Shard, Study
from cotscope.sweep.buyer import Buyer, Tally

_POLL_SECONDS = 0.2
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

    @property
    def writer(self) -> str:
        return f"{self.dispatch}-{self.lane}-"


@dataclass
class Receipt:
    tally: Tally
    failure: str | None = None
    over_budget: bool = False


class Dispatch:
    """The coordinator's side. While it is entered, a stop of the sweep is passed on to the workers."""

    def __init__(self, replay: Replay, budget: Budget, gate: Gate, shards: list[Shard], threads: int) -> None:
        self.stalled = False
        self._name = f"dask-{uuid4().hex[:12]}"
        self._budget, self._gate = budget, gate
        self._journal = replay.study.layout.journal(replay.slug)
        # The conditions of a block have calls in common, which two workers would both buy.
        blocks = defaultdict(list)
        for shard in shards:
            blocks[shard.cell.task, shard.cell.length, shard.start].append(shard)
        study, run = replay.study, replay.study.params.run
        calls_left = run.concurrency if run.max_calls is None else run.max_calls - budget.calls
        count = max(1, min(threads, len(blocks), run.concurrency, calls_left))
        self.lanes: list[list[Order]] = [[] for _ in range(count)]
        for index, block in enumerate(blocks.values()):
            lane = index % count
            shared = (study.layout.root, self._journal, study.params, _share(run, budget, lane, count), self._name)
            self.lanes[lane] += [Order(shard, *shared, lane, replay.retry_too_long) for shard in block]

    async def __aenter__(self) -> None:
        self._relay = asyncio.create_task(self._pass_on_stop())

    async def __aexit__(self, *_: object) -> None:
        self._relay.cancel()
        calls = self._budget.calls
        _charge(self._budget, Journal(self._journal), self._name)
        self.stalled = self._budget.calls == calls

    async def _pass_on_stop(self) -> None:
        while not self._gate.reason:
            await asyncio.sleep(_POLL_SECONDS)
        write_text(_stop_file(self._journal, self._name), str(self._gate.reason))


def work_order(order: Order) -> Receipt:
    """Runs on a worker."""
    receipt = Receipt(Tally())
    try:
        asyncio.run(_work(order, receipt.tally))
    except UserError as error:
        receipt.failure, receipt.over_budget = str(error), isinstance(error, OverBudget)
    return receipt


async def _work(order: Order, tally: Tally) -> None:
    replay, journal = _opened(order)
    journal.writer = order.writer
    journal.refresh()
    buyer = Buyer(replay, journal, order.limits)
    gate, stop_file = buyer.client.gate, _stop_file(order.journal, order.dispatch)
    if order.limits.max_calls is not None or order.limits.max_cost is not None:
        _charge(buyer.client.budget, journal, order.writer)

    async def relay() -> None:
        while not gate.reason:
            with suppress(FileNotFoundError):
                gate.stop(UserError(stop_file.read_text(encoding="utf-8")))
            await asyncio.sleep(_POLL_SECONDS)

    relaying = asyncio.create_task(relay())
    try:
        await buyer.work(order.shard, tally)
    except UserError as error:
        raise gate.reason or error from None
    finally:
        relaying.cancel()
        await buyer.close()


def _opened(order: Order) -> tuple[Replay, Journal]:
    """Each thread keeps the index of the store from one shard to the next."""
    if getattr(_worker, "dispatch", None) != order.dispatch:
        slug, layout = order.shard.cell.model, Layout(order.root)
        if not layout.params.is_file():
            raise UserError(f"a Dask worker cannot see {order.root}. Workers must share the study's folder.")
        journal = Journal(order.journal)
        store = Store(Record(layout.record(slug)), journal)
        replay = Replay(Study(order.params, layout, stored=True), slug, store, retry_too_long=order.retry_too_long)
        _worker.dispatch, _worker.opened = order.dispatch, (replay, journal)
    return _worker.opened


def _share(run: Run, spent: Budget, lane: int, lanes: int) -> Run:
    def whole(amount: int) -> int:
        return amount // lanes + (lane < amount % lanes)

    return run.model_copy(
        update={
            "concurrency": whole(run.concurrency),
            "requests_per_minute": run.requests_per_minute and run.requests_per_minute / lanes,
            "tokens_per_minute": run.tokens_per_minute and run.tokens_per_minute / lanes,
            "max_calls": run.max_calls and whole(run.max_calls - spent.calls),
            "max_cost": run.max_cost and (run.max_cost - spent.cost) / lanes,
        }
    )


def _charge(budget: Budget, journal: Journal, writer: str) -> None:
    for reply in journal.written_by(writer):
        budget.charge(budget.cost_of(reply))


def _stop_file(journal: Path, dispatch: str) -> Path:
    return journal / f"{dispatch}.stop"
