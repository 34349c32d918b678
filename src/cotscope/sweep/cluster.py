"""Shards on the workers of a Dask cluster, which share the study's folder and nothing else.

The caps hold because all workers count in one tally in that folder. A worker buys only while the stage holds a lock
there, so a stage that stops or is killed stops its workers too.
"""

import asyncio
import threading
from collections import defaultdict
from math import inf, isinf
from uuid import uuid4

from filelock import FileLock, Timeout

from cotscope.errors import UserError
from cotscope.models.budget import Budget, OverBudget
from cotscope.models.gate import Gate
from cotscope.models.health import RETRY_SECONDS, Health
from cotscope.params.sections import Run
from cotscope.session import Session
from cotscope.store import Journal, Record, Store
from cotscope.store.tally import SharedTally
from cotscope.study import Shard, Study
from cotscope.study.replay import Replay
from cotscope.sweep.live.shards import RunTask, ShardTally, Sweep

_LOOK_SECONDS = 0.2
_of_this_thread = threading.local()


async def run_on_cluster(replay: Replay, sweep: Sweep, threads: int, run_task: RunTask, shards: list[Shard]) -> None:
    """As `Sweep.run`, with one shard at a time on each of the workers' threads."""
    gate, budget = sweep.session.gate, sweep.session.budget
    # The conditions of a block have calls in common, which two workers would both buy.
    blocks: dict[object, list[Shard]] = defaultdict(list)
    for shard in shards:
        blocks[shard.cell.task, shard.cell.length, shard.start].append(shard)
    workers = max(1, min(threads, len(blocks), budget.run.concurrency))
    order, waiting = Order(replay, budget, workers), iter(blocks.values())

    async def work() -> None:
        for shard in (shard for block in waiting for shard in block if not sweep.failure):
            await sweep.finish(shard, order, run_task)

    sweep.expect(shards)
    with FileLock(order.lock) as lock:
        working = asyncio.gather(*(work() for _ in range(workers)))
        while not (working.done() or sweep.failure):
            await asyncio.wait([working], timeout=_LOOK_SECONDS)
        lock.release()
        await working
    budget.spent = budget.spent.plus(budget.written_by(order.name))
    replay.store.journal.refresh()
    if isinstance(sweep.failure, OverBudget):
        # A worker knows only what was left to the cluster, and not which of the study's caps that came from.
        gate.reason = budget.exceeded(inf) or sweep.failure


class Order:
    """Asks a shard on a worker. It holds no API key: workers read their own environment."""

    def __init__(self, replay: Replay, budget: Budget, workers: int) -> None:
        self.name = f"dask-{uuid4().hex[:12]}"
        self._params, self._layout = replay.study.params, replay.study.layout
        self._journal = self._layout.journal(replay.slug)
        self.lock = self._journal / f"{self.name}.running"
        self._limits = _limits_of_a_worker(budget, workers)
        self._retry_too_long, self._hidden_tokens = replay.store.retry_too_long, budget.hidden_tokens
        self._has_answered = budget.spent.calls > 0

    async def __call__(self, shard: Shard) -> ShardTally:
        study, store, health = self._opened(shard.cell.model)
        store.journal.refresh()
        health.has_answered |= self._has_answered or any(store.journal.written_by(self.name))
        model = study.params.models[shard.cell.model]
        async with Session(model, store, self._limits, self._layout.root, health=health) as session:
            session.budget.hidden_tokens = self._hidden_tokens
            if session.budget.capped:
                session.budget.tallies["run"] = SharedTally(self._journal / f"{self.name}.tally", self._limits.timeout)
            following = asyncio.create_task(self._stop_with_the_stage(session.gate))
            try:
                return await Sweep(study, session).ask(shard)
            finally:
                following.cancel()

    async def _stop_with_the_stage(self, gate: Gate) -> None:
        while True:
            try:
                with FileLock(self.lock, blocking=False):
                    return gate.stop(UserError("the stage has stopped, or the workers do not share its file locks."))
            except Timeout:
                await asyncio.sleep(_LOOK_SECONDS)

    def _opened(self, slug: str) -> tuple[Study, Store, Health]:
        """Each thread keeps these from one shard to the next, since the store's index is slow to read."""
        if getattr(_of_this_thread, "order", None) != self.name:
            if not self._layout.params.is_file():
                raise UserError(f"a Dask worker cannot see {self._layout.root}. Workers must share the study's folder.")
            store = Store(Record(self._layout.record(slug)), Journal(self._journal, writer=self.name))
            store.retry_too_long = self._retry_too_long
            health = Health(self._limits, store.failing(), not store.empty, RETRY_SECONDS)
            _of_this_thread.opened = Study(self._params, self._layout, stored=True), store, health
            _of_this_thread.order = self.name
        return _of_this_thread.opened


def _limits_of_a_worker(budget: Budget, workers: int) -> Run:
    """Its share of the concurrency and the rates, and what is left of the caps for all workers together."""
    run, (calls, cost) = budget.run, budget.left()
    limits = {
        "concurrency": run.concurrency // workers,
        "requests_per_minute": run.requests_per_minute and run.requests_per_minute / workers,
        "tokens_per_minute": run.tokens_per_minute and run.tokens_per_minute / workers,
        "max_calls": None if isinf(calls) else max(0, int(calls)),
        "max_cost": None if isinf(cost) else max(0, cost),
    }
    return run.model_copy(update=limits | {"max_total_calls": None, "max_total_cost": None})
