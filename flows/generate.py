"""One flow run for each model, and one task run for each shard: up to 250 items under one condition.

The store of replies is the cache, since Prefect's own would not outlive a change of code. A task for each call would
cost ten times as much as the call.
"""

import asyncio
from typing import Any, cast

from prefect import State, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.context import get_run_context
from prefect.flow_engine import run_flow_async
from prefect.states import Cancelled, Completed, Failed

from cotscope.sweep import Job, OpenShard, ServerDown, ShardTally
from flows.cluster import dask_runner, worker_threads
from flows.watching import cancellable_run, is_cancelled, watching


def server_was_down(task: Any, task_run: Any, state: State[Any]) -> bool:
    """The client raises this after 30 seconds of an outage, and another error once `run.patience` is over."""
    return isinstance(state.data, ServerDown)


@task(
    task_run_name="{shard}",
    cache_policy=NO_CACHE,
    retries=1000,
    retry_delay_seconds=3,
    retry_condition_fn=server_was_down,
)
async def ask_shard(shard: OpenShard) -> State[Any]:
    # With `prefect.tags`, each task would first wait for the server to grant it a concurrency slot.
    cast(Any, get_run_context()).task_run.tags = [shard.condition]
    tally = await shard.ask()
    return Completed(name="Cached" if tally.is_cached else "Completed", data=tally)


@flow(flow_run_name="{model}", validate_parameters=False)
async def generate(model: str, job: Job) -> State[Any]:
    async def run_task(shard: OpenShard) -> ShardTally:
        if job.dask:
            future = ask_shard.submit(shard)
            await asyncio.to_thread(future.wait)
            state: Any = future.state
        else:
            state = await cast(Any, ask_shard)(shard, return_state=True)
        return await state.aresult()

    async with watching(job):
        await job.run(run_task, worker_threads() if job.dask else 0)
    if job.failure:
        return (Cancelled if await is_cancelled() else Failed)(message=job.failure)
    return Completed()


async def run_flow(job: Job) -> None:
    chosen = generate.with_options(task_runner=dask_runner(job.dask)) if job.dask else generate
    parameters = {"model": job.model, "job": job}
    state: Any = await run_flow_async(chosen, await cancellable_run(chosen, job), parameters, return_type="state")
    if not job.failure:
        # Raises whatever went wrong in the flow itself.
        await state.aresult()
