"""One session on a thread of its own, so that any number of threads and event loops share its limits."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from cotscope.errors import UserError
from cotscope.files import check_writable, hide_from_git
from cotscope.models.own_client import CALLERS_LOOP, Connection
from cotscope.params.model import Model
from cotscope.params.sections import Run
from cotscope.session import Session
from cotscope.store import Journal, Record, Store
from cotscope.store.in_memory import store_in_memory
from cotscope.store.ledger import Spent
from cotscope.store.tally import ForksTally, SharedTally, nameless_file

T = TypeVar("T")


def solver_folder(root: Path) -> Path:
    """Where the solvers of this folder keep their replies."""
    return root / ".cotscope" / "solver"


class BackgroundSession:
    """Runs work that needs the session on the session's own event loop.

    No thread survives a fork, so a child process starts a session of its own. The caps are still shared.
    Without `store`, no reply is written anywhere.
    """

    def __init__(self, model: Model, limits: Run, root: Path, connection: Connection, store: bool) -> None:
        self._model, self._limits, self._root = model, limits, root
        self._connection, self._store = connection, store
        self._run_caps = limits.max_calls, limits.max_cost
        self._total_caps = limits.max_total_calls, limits.max_total_cost
        self._run_name = uuid4().hex
        self._inherited: list[object] = []
        has_caps = any(cap is not None for cap in (*self._run_caps, *self._total_caps))
        self._forks_tally = nameless_file() if has_caps and not store and hasattr(os, "fork") else None
        self._starting = threading.Lock()
        self._start()

    def submit(self, work: Callable[[Session], Awaitable[T]]) -> Future[T]:
        """Start some work. Cancelling the future leaves its calls to finish, since they are paid for."""
        if self._loop.is_closed():
            raise UserError("this solver is closed.")
        if self._process != os.getpid():
            self._start_after_fork()

        async def shielded() -> T:
            running = asyncio.ensure_future(self._run(work))
            # Where the caller has gone, nobody else looks at the error, and asyncio would print it.
            running.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
            return await asyncio.shield(running)

        return asyncio.run_coroutine_threadsafe(shielded(), self._loop)

    def awaited(self, work: Callable[[Session], Awaitable[T]]) -> asyncio.Future[T]:
        """The same, for a caller on an event loop."""
        token = CALLERS_LOOP.set(asyncio.get_running_loop())
        try:
            return asyncio.wrap_future(self.submit(work))
        finally:
            CALLERS_LOOP.reset(token)

    def close(self) -> None:
        """Waits for the calls in flight."""
        if self._loop.is_closed() or threading.current_thread() is self._thread or self._process != os.getpid():
            return
        asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _start(self) -> None:
        folder = solver_folder(self._root)
        if self._store and not folder.is_dir():
            # A folder that holds every reply may well be read-only.
            check_writable(self._root)
        elif self._store:
            hide_from_git(folder)
        store = Store(Record(folder), Journal(folder)) if self._store else store_in_memory()
        self.session = Session(self._model, store, self._limits, self._root, self._connection, has_many_callers=True)
        if self._store:
            self._share_caps(folder / "tallies")
        elif self._forks_tally:
            tally = ForksTally(self._forks_tally, self._limits.timeout)
            self.session.budget.tallies["run"] = self.session.budget.tallies["total"] = tally
        self._running, self._has_failed = 0, False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="cotscope-solver", daemon=True)
        self._thread.start()
        self._process = os.getpid()

    def _start_after_fork(self) -> None:
        with self._starting:
            if self._process != os.getpid():
                # Were these collected, they would close connections that the parent still uses.
                self._inherited += [self.session, self._loop]
                self._start()

    def _share_caps(self, folder: Path) -> None:
        """The total caps hold for every solver in this folder, and the run's for this one and its forks."""
        limits = self._limits
        if any(cap is not None for cap in self._run_caps):
            check_writable(folder)
            self.session.budget.tallies["run"] = SharedTally(folder / f"{self._run_name}.json", limits.timeout)
        if any(cap is not None for cap in self._total_caps):
            check_writable(folder)
            tally = self.session.budget.tallies["total"] = SharedTally(folder / "total.json", limits.timeout)
            stored = self.session.budget.total_of(self.session.store.bought())
            with tally.opened():
                # Solvers without a cap have stored their replies, but kept no tally.
                calls, cost = stored.plus(-tally.total)
                tally.add(Spent(max(0, calls), max(0.0, cost)), busy=False)

    async def _run(self, work: Callable[[Session], Awaitable[T]]) -> T:
        if self._has_failed and not self._running:
            # What stopped an earlier caller may have passed.
            self.session.start_afresh()
            self._has_failed = False
        self._running += 1
        try:
            return await work(self.session)
        except UserError:
            self._has_failed = True
            self.session.given_up.clear()
            raise
        finally:
            self._running -= 1

    async def _end(self) -> None:
        self.session.gate.stop(UserError("this solver is closed."))
        while self._running:
            await asyncio.sleep(0.01)
        await self.session.__aexit__()
