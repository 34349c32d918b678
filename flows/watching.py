"""While a flow runs: publish its progress, and stop it when it is cancelled in the UI."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

from prefect import Flow, get_client
from prefect.artifacts import acreate_progress_artifact, acreate_table_artifact, aupdate_progress_artifact
from prefect.client.schemas import FlowRun
from prefect.runtime import flow_run
from prefect.states import Pending

from cotscope.sweep import Job

PROGRESS_SECONDS, TABLE_SECONDS = 5, 60
RECORDING_SECONDS = 15


async def cancellable_run(flow: Flow[Any, Any], job: Job) -> FlowRun:
    """The UI offers to cancel only a run that has a deployment. Ours is a mere label, which no worker serves."""
    async with get_client() as client:
        about = "Runs of this are started by `cotscope run` or `dvc repro`, and not from here."
        deployment = await client.create_deployment(await client.create_flow(flow), "cotscope", description=about)
        return await client.create_flow_run_from_deployment(
            deployment, name=job.model, parameters={"model": job.model}, state=Pending()
        )


@asynccontextmanager
async def watching(job: Job) -> AsyncIterator[None]:
    """A failure to publish must not end a sweep, so it is passed over."""
    key = job.model.lower().replace("_", "-")
    progress = await acreate_progress_artifact(0, f"{key}-progress", f"Items of {job.model}")

    async def publish(with_table: bool) -> None:
        with suppress(Exception):
            await aupdate_progress_artifact(progress, job.percent_done)
            if with_table:
                await acreate_table_artifact(job.table(), f"{key}-cells", "What this run has bought, by cell")

    async def watch() -> None:
        for second in count(1):
            await asyncio.sleep(1)
            if await is_cancelled():
                job.cancel()
            if second % PROGRESS_SECONDS == 0:
                await publish(with_table=second % TABLE_SECONDS == 0)

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()
    await publish(with_table=True)
    if job.is_server_temporary:
        await until_recorded(job.tasks_run)


async def is_cancelled() -> bool:
    with suppress(Exception):
        async with get_client() as client:
            state = (await client.read_flow_run(flow_run.id)).state
        return bool(state and (state.is_cancelling() or state.is_cancelled()))
    return False


async def until_recorded(tasks: int) -> None:
    """The server records a task's states a little after they happen, and a temporary one is about to end."""
    deadline = time.monotonic() + RECORDING_SECONDS
    ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}, "flow_run_id": {"any_": [flow_run.id]}}
    with suppress(Exception):
        async with get_client() as client:
            while time.monotonic() < deadline:
                if (await client.request("POST", "/task_runs/count", json={"task_runs": ended})).json() >= tasks:
                    return
                await asyncio.sleep(0.2)
