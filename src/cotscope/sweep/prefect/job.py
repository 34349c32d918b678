"""What a flow is handed. The flow runs in a process of its own, and the job speaks for the sweep there."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from cotscope.study import Shard
from cotscope.sweep.dask.workers import Order, Receipt
from cotscope.sweep.live.shards import CellTally


class Job:
    """A sweep as its flow sees it.

    Nothing here raises for a reason to stop: it is kept in `failure`.
    """

    def __init__(self, model: str, dask: str | None, shards: list[Shard], tell: Callable[..., None]) -> None:
        self.model = model
        self.dask = dask
        self.shards = shards
        self.total = sum(shard.stop - shard.start for shard in shards)
        self.done = 0
        self.failure: str | None = None
        self._rows: list[dict[str, Any]] = []
        self._tell = tell
        self._offers: asyncio.Queue[Any] = asyncio.Queue()
        self._ends: dict[Shard, asyncio.Future[str | None]] = defaultdict(asyncio.Future)

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        # Prefect sends a flow to Dask's workers with all that it closes over. They get orders; the job stays here.
        return type(None), ()

    async def overlap(self, run: Callable[[Shard], Awaitable[Any]]) -> None:
        """Start `run` on each shard in turn, before the earlier ones have ended. It must await `work`."""
        await self._take_offers(run, threads=0)

    async def work(self, shard: Shard) -> str | None:
        """Have the shard worked through, if that has not begun. Gives the reason, if it could not be finished."""
        self._tell("start", shard)
        failure = await self._ends[shard]
        self._ends.pop(shard, None)
        return failure

    async def distribute(self, submit: Callable[[Order], Any], threads: int) -> None:
        """Send the shards to a cluster. `submit` gives a future, whose `result()` is that of `work_order`."""

        async def send(order: Order) -> None:
            receipt = await asyncio.to_thread(submit(order).result, raise_on_failure=False)
            if not isinstance(receipt, Receipt):
                receipt = Receipt(CellTally(), f"a Dask worker failed on {order.shard}: {receipt!r}")
            self._tell("receipt", order.shard, receipt)

        await self._take_offers(send, threads)

    def table(self) -> list[dict[str, Any]]:
        """A row for each cell. Calls, tokens, cost and retries are those bought in this run."""
        return self._rows

    def hear(self, kind: str, *news: Any) -> None:
        """Take a message from the sweep. An offer of None is the last."""
        if kind == "offer":
            self._offers.put_nowait(*news)
        elif kind == "ended":
            shard, failure = news
            self.failure = failure or self.failure
            if not self._ends[shard].done():
                self._ends[shard].set_result(failure)
        else:
            self.done, self.total, self.failure, self._rows = news

    async def _take_offers(self, run: Callable[[Any], Any], threads: int) -> None:
        self._tell("up", threads)
        async with asyncio.TaskGroup() as running:
            while (offer := await self._offers.get()) is not None:
                running.create_task(run(offer))
