"""A model's sweep, as its Prefect flow sees it."""

import gc
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from cotscope.errors import Interrupted, UserError, model_in_params
from cotscope.models.budget import SearchSpent
from cotscope.study.replay import Replay
from cotscope.study.searches.search import searches_of
from cotscope.sweep.cluster import run_on_cluster
from cotscope.sweep.live.searches import run_searches, skip_or_raise
from cotscope.sweep.live.shards import OpenShard, RunTask, Sweep
from cotscope.sweep.live.terminal import gentle_interrupt, progress_bar
from cotscope.sweep.prefect.server import PrefectServer


class Job:
    """Everything that one model still has to be asked: the study's shards, and then those that its searches want."""

    def __init__(self, replay: Replay, sweep: Sweep, server: PrefectServer | None = None) -> None:
        self.model = replay.slug
        self.dask = None if replay.model.is_local else replay.study.params.run.dask
        """The address of the scheduler, where shards go to a cluster."""
        self.is_server_temporary = bool(server and server.is_temporary)
        self._replay, self._sweep, self._server = replay, sweep, server

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        # Prefect sends a flow's parameters to Dask's workers, which have no use for this one.
        return type(None), ()

    async def run(self, run_task: RunTask = OpenShard.ask, threads: int = 0) -> None:
        """Have `run_task` ask each shard, here or on so many `threads` of a cluster. It ends early on a `failure`."""
        replay, sweep = self._replay, self._sweep
        work = (
            partial(run_on_cluster, replay, sweep, threads, run_task)
            if threads
            else partial(sweep.run, run_task=run_task)
        )
        if self._server:
            # Prefect has brought a great many objects, which the collector need not search again and again.
            gc.freeze()
        with gentle_interrupt(sweep.session.gate):
            async with progress_bar(self.model, sweep):
                await work(replay.study.shards(self.model))
                if not sweep.failure and searches_of(replay.study, self.model):
                    try:
                        skip_or_raise(replay, sweep)
                        await run_searches(replay, sweep, work)
                    except UserError as error:
                        sweep.session.gate.stop(error)
            if self._server:
                # The flow's end is recorded, which a server that is starting again could not do.
                await self._server.until_up(sweep.session.gate)

    def cancel(self) -> None:
        self._sweep.session.gate.stop(Interrupted("cancelled in Prefect. Every reply is stored; run again to go on."))

    @property
    def failure(self) -> str | None:
        failure = self._sweep.failure
        if failure is None or isinstance(failure, SearchSpent):
            return None
        return str(failure.worded(**model_in_params(self.model)))

    @property
    def percent_done(self) -> float:
        return 100 * self._sweep.done / max(1, self._sweep.total)

    @property
    def tasks_run(self) -> int:
        return self._sweep.tasks_run

    def table(self) -> list[dict[str, Any]]:
        """A row for each cell, with what this run has bought for it."""
        return self._sweep.table()


Flow = Callable[[Job], Awaitable[object]]
"""Runs a job as a Prefect flow."""
