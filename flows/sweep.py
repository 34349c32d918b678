"""One flow run for a model's sweep, and one task run for each shard.

A task for each call would cost ten times the call. Retries and the store of replies are the library's, since
Prefect's cache does not outlive a change of code.
"""

import asyncio
from contextlib import suppress
from typing import Any, cast

from prefect import flow, task
from prefect.artifacts import acreate_progress_artifact, acreate_table_artifact, aupdate_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from cotscope.study import Shard
from cotscope.sweep import Job

PUBLISH_SECONDS = 2
TABLE_SECONDS = 60


async def sweep(job: Job) -> None:
    runner: Any = None
    if job.dask:
        from flows.cluster import connect, distribute

        runner = connect(job.dask)

    @flow(name="generate", flow_run_name=job.model, task_runner=runner)
    async def generate() -> State[Any]:
        ended = asyncio.Event()
        publishing = asyncio.create_task(publish(job, ended))
        try:
            await (distribute(job) if job.dask else job.overlap(lambda shard: run_shard(job, shard)))
        finally:
            ended.set()
            await publishing
        return Failed(message=job.failure) if job.failure else Completed()

    state = await generate(return_state=True)
    if not state.is_completed() and not job.failure:
        raise RuntimeError(state.message)


async def run_shard(job: Job, shard: Shard) -> None:
    @task(name="shard", task_run_name=str(shard), cache_policy=NO_CACHE)
    async def work() -> State[Any]:
        failure = await job.work(shard)
        return Failed(message=failure) if failure else Completed()

    state = await cast(Any, work(return_state=True))
    if not state.is_completed() and not job.failure:
        raise RuntimeError(state.message)


async def publish(job: Job, ended: asyncio.Event) -> None:
    """A monitor that fails must not end a sweep."""
    key = job.model.lower().replace("_", "-")
    progress, tabled_at, clock = None, -TABLE_SECONDS + 5 * PUBLISH_SECONDS, 0
    while True:
        last = ended.is_set()
        with suppress(Exception):
            progress = progress or await acreate_progress_artifact(0, f"{key}-progress", f"Items of {job.model}")
            await aupdate_progress_artifact(progress, 100 * job.done / job.total)
            if last or clock - tabled_at >= TABLE_SECONDS:
                await acreate_table_artifact(job.table(), f"{key}-cells", "What this run has bought, by cell")
                tabled_at = clock
        if last:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), PUBLISH_SECONDS)
        clock += PUBLISH_SECONDS
