"""Prefect's task runner for an existing Dask cluster."""

import sys
from typing import Any

import cloudpickle
from prefect.context import FlowRunContext

from cotscope.errors import UserError


def dask_runner(address: str) -> Any:
    try:
        from distributed import Client
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise UserError("params.yaml: run.dask needs prefect-dask. Install cotscope with its `dask` extra.") from None
    try:
        with Client(address, timeout=5, set_as_default=False) as client:
            has_workers = bool(client.nthreads())
    except (OSError, ValueError):
        raise UserError(f"params.yaml: run.dask: no scheduler answers at {address}. Start it, or set null.") from None
    if not has_workers:
        raise UserError(f"params.yaml: run.dask: the scheduler at {address} has no workers. Start some.")
    # Workers have the library, but not this folder on their path.
    cloudpickle.register_pickle_by_value(sys.modules["flows"])
    return DaskTaskRunner(address=address)


def worker_threads() -> int:
    context: Any = FlowRunContext.get()
    return max(1, sum(context.task_runner.client.nthreads().values()))
