"""A sweep on a cluster, in passes: budget that one lane left over is dealt anew in the next."""

import asyncio

from cotscope.errors import Key, UserError
from cotscope.study import Shard
from cotscope.study.replay import Replay
from cotscope.sweep.dask.workers import Dispatch, Order
from cotscope.sweep.live.shards import Sweep
from cotscope.sweep.prefect.monitor import Monitor


async def run_on_cluster(replay: Replay, sweep: Sweep, monitor: Monitor) -> None:
    gate, shards = sweep.session.gate, sweep.shards
    threads = await monitor.threads()
    if not threads:
        idle = f"the scheduler at {replay.study.params.run.dask} has no workers. Start some."
        gate.stop(UserError(idle, at=Key("run", "dask")).within("params.yaml"))
    while shards and not sweep.failure:
        skipped = len(replay.store.skipped)
        bought = await _one_pass(replay, sweep, monitor, shards, threads) or len(replay.store.skipped) > skipped
        replay.store.journal.refresh()
        shards = list(await replay.unfinished(shards))
        if shards and not bought:
            unshared = UserError(f"{replay.slug}: a whole pass stored nothing here. Workers must share this folder.")
            gate.stop(sweep.session.budget.exceeded(float("inf")) or unshared)


async def _one_pass(replay: Replay, sweep: Sweep, monitor: Monitor, shards: list[Shard], threads: int) -> bool:
    session = sweep.session
    dispatch = Dispatch(replay, session.budget, session.gate, shards, threads)

    async def lane(orders: list[Order]) -> None:
        for order in orders:
            if sweep.failure:
                return
            receipt = await monitor.submit(order)
            sweep.tallies[order.shard.cell].add(receipt.tally)
            replay.store.skipped.update(receipt.given_up)
            if receipt.over_budget:
                return
            if receipt.failure:
                session.gate.stop(UserError(receipt.failure))

    async with dispatch:
        await asyncio.gather(*map(lane, dispatch.lanes))
    return not dispatch.stalled
