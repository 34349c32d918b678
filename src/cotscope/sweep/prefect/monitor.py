"""The sweep's side of its flow.

Prefect takes many seconds to start, and minutes to give up on a server that is gone. So the flow runs in a process of
its own, out of Ctrl-C's reach. The sweep offers it each shard, and starts the shard itself when calls would run short.
"""

import asyncio
import os
import pickle
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, BinaryIO, Self

import cloudpickle

from cotscope.errors import Interrupted, UserError, model_in_params, note
from cotscope.files import Layout
from cotscope.models.budget import SearchSpent
from cotscope.study import Shard
from cotscope.sweep.dask.workers import Order, Receipt
from cotscope.sweep.live.shards import CellTally, Sweep
from cotscope.sweep.prefect.home import server_named
from cotscope.sweep.prefect.job import Job

FanOut = Callable[[Job], Awaitable[object]]

# A sweep that ends sooner would not see a temporary server come up, and is spared its start.
_DELAY_SECONDS = 2
_STATUS_SECONDS = 1
# How long the flow may take to report the end of a sweep: one that ran its course, and one that was interrupted.
_LAST_SECONDS, _HURRIED_SECONDS = 30, 5
_SIZE_BYTES = 8


def packed(message: Any) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_SIZE_BYTES) + data


def unpack(source: BinaryIO) -> Any:
    """None at the end."""
    size = int.from_bytes(source.read(_SIZE_BYTES))
    return pickle.loads(data) if size and len(data := source.read(size)) == size else None


def end_process_group(leader: int) -> None:
    """Prefect's temporary server is in its flow's group."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.system(f"taskkill /f /t /pid {leader} >nul 2>&1")
        else:
            os.killpg(leader, signal.SIGKILL)


class Monitor:
    """On a cluster the flow is also what reaches the workers, so there its failure stops the sweep."""

    def __init__(self, layout: Layout, slug: str, sweep: Sweep, fan_out: FanOut, dask: str | None) -> None:
        self._layout, self._slug, self._sweep, self._fan_out, self._dask = layout, slug, sweep, fan_out, dask
        self._log = layout.private / f"{slug}.flow.log"
        self._awaited = server_named(layout)
        """Whether the sweep's end waits for the flow's: once the flow is up, or where a server already was."""
        self._threads: int | None = None
        self._over = False
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()
        self._starts: dict[Shard, Callable[[], None]] = {}
        self._receipts: dict[Shard, asyncio.Future[Receipt]] = {}

    async def __aenter__(self) -> Self:
        self._running = asyncio.create_task(self._run())
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._send_status()
        self._send("offer", None)
        loop, interrupted = asyncio.get_running_loop(), isinstance(self._sweep.failure, Interrupted)
        deadline = loop.time() + (0 if error else _HURRIED_SECONDS if interrupted else _LAST_SECONDS)
        try:
            while self._awaited and not self._running.done() and loop.time() < deadline:
                await asyncio.wait([self._running], timeout=0.1)
                if not interrupted and (interrupted := isinstance(self._sweep.failure, Interrupted)):
                    deadline = loop.time()
            if self._awaited and not (error or interrupted):
                self._lose(f"Prefect did not answer within {_LAST_SECONDS} s")
        finally:
            self._running.cancel()
            await asyncio.wait([self._running])

    def offer(self, shard: Shard, start: Callable[[], None]) -> None:
        self._send("offer", shard)
        if self._threads is None or self._over:
            start()
        else:
            self._starts[shard] = start

    def ended(self, shard: Shard, failure: UserError | None) -> None:
        self._starts.pop(shard, None)
        self._send("ended", shard, self._worded(failure))

    async def threads(self) -> int:
        """Of the cluster's workers. 0 if the sweep stops first."""
        while self._threads is None and not self._sweep.failure:
            await asyncio.sleep(0.1)
        return self._threads or 0

    async def submit(self, order: Order) -> Receipt:
        self._receipts[order.shard] = receipt = asyncio.Future[Receipt]()
        self._send("offer", order)
        either: list[asyncio.Future[Any]] = [receipt, self._running]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return receipt.result() if receipt.done() else Receipt(CellTally())

    def _worded(self, failure: UserError | None) -> str | None:
        if failure is None or isinstance(failure, SearchSpent):
            return None
        return str(failure.worded(**model_in_params(self._slug)))

    def _send(self, *message: Any) -> None:
        if not self._over:
            self._outbox.put_nowait(message)

    def _send_status(self) -> None:
        sweep = self._sweep
        self._send("status", sweep.done, sweep.total, self._worded(sweep.failure), sweep.table())

    def _lose(self, cause: str) -> None:
        if self._over:
            return
        self._over, cause = True, " ".join(cause.split())[:300].removesuffix(".")
        if self._dask:
            self._sweep.session.gate.stop(UserError(f"{cause}."))
        else:
            note(f"warning: this run is not shown in Prefect, and loses nothing else: {cause}. See {self._log}.")

    async def _run(self) -> None:
        await asyncio.sleep(0 if self._awaited or self._dask else _DELAY_SECONDS)
        try:
            # A temporary server may start at low priority, unless a local engine would leave it no time at all.
            may_yield = not self._dask and not self._sweep.session.model.is_local
            sweep = self._layout, self._slug, self._dask, self._sweep.shards, may_yield
            opening = packed((sys.path, *sweep, cloudpickle.dumps(self._fan_out)))
            with self._log.open("wb") as log:
                command, pipe = [sys.executable, "-m", "cotscope.sweep.prefect.flow_process"], asyncio.subprocess.PIPE
                process = await asyncio.create_subprocess_exec(
                    *command, stdin=pipe, stdout=pipe, stderr=log, process_group=0
                )
        except (OSError, TypeError, pickle.PicklingError) as error:
            return self._lose(f"the flow could not be started: {error}")
        writing = asyncio.create_task(self._write(process.stdin, opening))
        try:
            await self._read(process.stdout)
        except asyncio.IncompleteReadError:
            self._lose("the flow's process ended")
        else:
            # Prefect sends its last events as the process exits.
            await process.wait()
        finally:
            writing.cancel()
            end_process_group(process.pid)
            await process.communicate()

    async def _write(self, pipe: Any, opening: bytes) -> None:
        pipe.write(opening)
        loop, told_at = asyncio.get_running_loop(), 0.0
        with suppress(ConnectionError):
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_STATUS_SECONDS):
                        pipe.write(packed(await self._outbox.get()))
                await pipe.drain()
                if loop.time() - told_at > _STATUS_SECONDS:
                    told_at = loop.time()
                    self._send_status()

    async def _read(self, pipe: Any) -> None:
        while not self._over:
            match pickle.loads(await pipe.readexactly(int.from_bytes(await pipe.readexactly(_SIZE_BYTES)))):
                case ("temporary",):
                    self._awaited = False
                case "up", threads:
                    self._awaited, self._threads = True, threads
                case "start", shard if shard in self._starts:
                    self._starts.pop(shard)()
                case "receipt", shard, receipt:
                    self._receipts.pop(shard).set_result(receipt)
                case "failed", cause:
                    self._awaited = False
                    self._lose(cause)
                case ("finished",):
                    self._over = True
