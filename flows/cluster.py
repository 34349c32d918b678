"""Shards on an existing Dask cluster."""

import sys
from typing import Any

import cloudpickle
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.states import Failed

from cotscope.errors import UserError
from cotscope.sweep import Job, Order, work_order


def connect(address: str) -> Any:
    try:
        from distributed import Client
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise UserError("params.yaml: run.dask needs prefect-dask. Install cotscope with its `dask` extra.") from None
    try:
        Client(address, timeout=5, set_as_default=False).close()
    except (OSError, ValueError):
        raise UserError(f"params.yaml: run.dask: no scheduler answers at {address}. Start it, or set null.") from None
    # Workers have the library, but not this folder on their path.
    for name in ("flows.cluster", "flows.sweep"):
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return DaskTaskRunner(address=address)


def submit(order: Order) -> Any:
    # As an argument, the order would be taken apart and put together again by Prefect and by Dask.
    @task(name="shard", task_run_name=str(order.shard), cache_policy=NO_CACHE)
    def work() -> Any:
        receipt = work_order(order)
        return Failed(message=receipt.failure, data=receipt) if receipt.failure else receipt

    return work.submit()


async def distribute(job: Job) -> None:
    context: Any = FlowRunContext.get()
    await job.distribute(submit, threads=sum(context.task_runner.client.nthreads().values()))
