"""One session on a thread of its own, so that any number of threads and event loops share its limits."""

import asyncio
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from cotscope.core.params import Model, Run
from cotscope.errors import UserError
from cotscope.models.faults import GaveUp
from cotscope.protocols.problem import Chunk, Problem, Settled
from cotscope.protocols.recipe import settle
from cotscope.session import Session
from cotscope.store import Journal, Record, Store
from cotscope.store.ledger import Spent
from cotscope.tasks.prompts.prompter import Prompter


class Worked(NamedTuple):
    settled: Settled
    calls: int
    cost: float | None


class Desk:
    def __init__(self, model: Model, limits: Run, root: Path) -> None:
        folder = root / ".cotscope" / "solver"
        self._session = session = Session(model, Store(Record(folder), Journal(folder)), limits, root)
        if limits.max_total_calls is not None or limits.max_total_cost is not None:
            session.budget.earlier = session.budget.total_of(session.store.bought())
        self._loop, self._open = asyncio.new_event_loop(), 0
        self._thread = threading.Thread(target=self._loop.run_forever, name="cotscope-solver", daemon=True)
        self._thread.start()

    @property
    def spent(self) -> Spent:
        return self._session.budget.spent

    def work(self, prompter: Prompter, state: Any, chunk: Chunk, votes: int) -> Future[Worked]:
        """Cancelling the future leaves the calls to finish, since they are paid for."""
        if self._loop.is_closed():
            raise UserError("this solver is closed.")

        async def shielded() -> Worked:
            return await asyncio.shield(self._work(prompter, state, chunk, votes))

        return asyncio.run_coroutine_threadsafe(shielded(), self._loop)

    def close(self) -> None:
        """Waits for the calls in flight."""
        if self._loop.is_closed() or threading.current_thread() is self._thread:
            return
        asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _end(self) -> None:
        self._session.gate.stop(UserError("this solver is closed."))
        while self._open:
            await asyncio.sleep(0.01)
        await self._session.__aexit__()

    async def _work(self, prompter: Prompter, state: Any, chunk: Chunk, votes: int) -> Worked:
        session = self._session
        if session.gate.reason and not self._open:
            # What stopped an earlier caller may have passed.
            session.start_afresh()
        # Keyed by the chunk's place and not by the whole input, so that an appended element re-buys one chunk.
        problem = Problem(prompter, f"chunk-{chunk.number}", chunk.part)
        self._open += 1
        try:
            settled = await settle(problem, session.ask_for(problem.item_id), state, chunk, votes)
        except GaveUp:
            session.given_up.clear()
            raise
        finally:
            self._open -= 1
        costs = [session.budget.cost_of(call.reply) for call in problem.calls]
        return Worked(settled, len(costs), sum(costs) if session.budget.price else None)
