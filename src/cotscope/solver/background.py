"""One session on a thread of its own, so that any number of threads and event loops share its limits."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from cotscope.core.params import Model, Run
from cotscope.errors import UserError
from cotscope.models.faults import GaveUp
from cotscope.session import Session
from cotscope.store import Journal, Record, Store

T = TypeVar("T")


class BackgroundSession:
    """Runs work that needs the session on the session's own event loop."""

    def __init__(self, model: Model, limits: Run, root: Path) -> None:
        folder = root / ".cotscope" / "solver"
        self.session = session = Session(model, Store(Record(folder), Journal(folder)), limits, root)
        if limits.max_total_calls is not None or limits.max_total_cost is not None:
            session.budget.earlier = session.budget.total_of(session.store.bought())
        self._running = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="cotscope-solver", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[Session], Awaitable[T]]) -> Future[T]:
        """Start some work. Cancelling the future leaves its calls to finish, since they are paid for."""
        if self._loop.is_closed():
            raise UserError("this solver is closed.")

        async def shielded() -> T:
            return await asyncio.shield(self._run(work))

        return asyncio.run_coroutine_threadsafe(shielded(), self._loop)

    def close(self) -> None:
        """Waits for the calls in flight."""
        if self._loop.is_closed() or threading.current_thread() is self._thread:
            return
        asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _run(self, work: Callable[[Session], Awaitable[T]]) -> T:
        if self.session.gate.reason and not self._running:
            # What stopped an earlier caller may have passed.
            self.session.start_afresh()
        self._running += 1
        try:
            return await work(self.session)
        except GaveUp:
            self.session.given_up.clear()
            raise
        finally:
            self._running -= 1

    async def _end(self) -> None:
        self.session.gate.stop(UserError("this solver is closed."))
        while self._running:
            await asyncio.sleep(0.01)
        await self.session.__aexit__()
