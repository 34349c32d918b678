"""What a flow is handed: the shards that lack replies, the means to work through them, and figures to publish."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from cotscope.errors import UserError
from cotscope.models.budget import OverBudget
from cotscope.replay import Replay
from cotscope.replies import OUTCOMES
from cotscope.study import Shard
from cotscope.study.design import Cell
from cotscope.sweep.buyer import Buyer, Tally
from cotscope.sweep.remote import Dispatch, Order, Receipt

# Items kept open for each call in flight. Then no place stands empty while a shard starts, and the last chains of a
# sweep end together.
_ITEMS_AHEAD = 8


class Job:
    """Nothing here raises for a reason to stop: it is kept in `failure`, once the calls in flight have come back."""

    def __init__(self, replay: Replay, buyer: Buyer, shards: list[Shard]) -> None:
        self.model = replay.slug
        self.shards = shards
        self.dask = replay.study.params.run.dask if replay.model.engine != "embedded" else None
        self.total = sum(shard.stop - shard.start for shard in shards)
        self.tallies: dict[Cell, Tally] = defaultdict(Tally)
        self._replay = replay
        self._buyer = buyer
        self._open_items = 0
        self._room = asyncio.Event()

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        # Prefect sends a flow to Dask's workers with all that it closes over. They get orders; the job stays here.
        return type(None), ()

    @property
    def failure(self) -> str | None:
        return str(reason) if (reason := self._buyer.client.gate.reason) else None

    @property
    def done(self) -> int:
        return sum(tally.counts["items"] for tally in self.tallies.values())

    async def overlap(self, run: Callable[[Shard], Awaitable[Any]]) -> None:
        """Start `run` on each shard in turn, before the earlier ones have ended. It must await `work`."""
        async with asyncio.TaskGroup() as running:
            for shard in self.shards:
                while self._open_items >= _ITEMS_AHEAD * self._buyer.concurrency and not self.failure:
                    self._room.clear()
                    await self._room.wait()
                if self.failure:
                    break
                self._open_items += shard.stop - shard.start
                running.create_task(self._watched(run(shard)))

    async def work(self, shard: Shard) -> str | None:
        """Gives the reason, if the shard could not be finished."""
        try:
            await self._buyer.work(shard, self.tallies[shard.cell], self._item_ended)
        except UserError as error:
            self._buyer.client.gate.stop(error)
            return str(error)
        return None

    async def distribute(self, submit: Callable[[Order], Any], threads: int) -> None:
        """Send the shards to a cluster. `submit` gives a future, whose `result()` is that of `work_order`."""
        client = self._buyer.client
        if not threads:
            client.gate.stop(
                UserError(f"params.yaml: run.dask: the scheduler at {self.dask} has no workers. Start some.")
            )
            return
        dispatch = Dispatch(self._replay, client.budget, client.gate, self.shards, threads)

        async def lane(orders: list[Order]) -> None:
            for order in orders:
                if self.failure:
                    return
                receipt: Receipt = await asyncio.to_thread(submit(order).result, raise_on_failure=False)
                if not isinstance(receipt, Receipt):
                    receipt = Receipt(Tally(), f"a Dask worker failed on {order.shard}: {receipt!r}")
                self.tallies[order.shard.cell].add(receipt.tally)
                if receipt.over_budget:
                    return
                if receipt.failure:
                    client.gate.stop(UserError(receipt.failure))

        async with dispatch:
            await asyncio.gather(*map(lane, dispatch.lanes))
        if dispatch.stalled and (reason := client.budget.exceeded(float("inf"))):
            client.gate.stop(OverBudget(str(reason)))

    def table(self) -> list[dict[str, Any]]:
        """A row for each cell. Calls, tokens, cost and retries are those bought in this run."""
        priced = self._buyer.client.budget.price is not None
        rows = []
        for cell, tally in self.tallies.items():
            counts, counted = tally.counts, not tally.counts["uncounted"]
            row: dict[str, Any] = {name: getattr(cell, name) for name in ("experiment", "task", "length", "condition")}
            row |= {"calls": counts["calls"], "retries": counts["retries"]}
            row["tokens"] = counts["prompt_tokens"] + counts["completion_tokens"] if counted else "unknown"
            row["cost"] = f"${tally.cost:,.4f}" if priced and counted else "unknown"
            rows.append(row | {outcome: counts[outcome] for outcome in OUTCOMES})
        return rows

    def _item_ended(self) -> None:
        self._open_items -= 1
        self._room.set()

    async def _watched(self, shard: Awaitable[Any]) -> None:
        try:
            await shard
        except Exception as error:
            # Cancelling the other shards would drop replies that are paid for.
            self._buyer.client.gate.stop(UserError(f"a shard of {self.model} failed: {error!r}. Run again to go on."))
        finally:
            self._room.set()
