"""A sweep as the terminal sees it: a progress bar, and Ctrl-C."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager

from cotscope.errors import Interrupted, note
from cotscope.models.budget import SearchSpent
from cotscope.models.gate import Gate
from cotscope.progress import progress
from cotscope.session import Session
from cotscope.sweep.live.shards import Sweep

_QUIET_DRAIN_SECONDS = 2


def spending(session: Session) -> str:
    calls, cost = session.budget.spent
    return f"{calls:,} calls, {session.retries:,} retries" + (f", ${cost:,.4f}" if cost else "")


@asynccontextmanager
async def progress_bar(model: str, sweep: Sweep) -> AsyncIterator[None]:
    """Shows the sweep's progress while it runs, and says what it waits for when it stops."""
    with progress(model, "items") as show_progress:

        def show() -> None:
            show_progress(sweep.done, sweep.total, spending(sweep.session) + sweep.doing)

        async def follow() -> None:
            while not sweep.failure or isinstance(sweep.failure, SearchSpent):
                show()
                await asyncio.sleep(0.5)
            await asyncio.sleep(_QUIET_DRAIN_SECONDS)
            if sweep.session.gate.active:
                note("Stopping. Waiting for the calls in flight, which are paid for; Ctrl-C gives them up.")

        following = asyncio.create_task(follow())
        try:
            yield
        finally:
            following.cancel()
            show()


def gentle_interrupt(gate: Gate) -> AbstractContextManager[None]:
    """After Ctrl-C or `kill`, no more calls are sent. A Ctrl-C after that does not wait for those in flight."""
    loop = asyncio.get_running_loop()

    def interrupt(number: int, _: object) -> None:
        if number == signal.SIGINT and gate.reason and not isinstance(gate.reason, SearchSpent):
            raise KeyboardInterrupt
        loop.call_soon_threadsafe(gate.stop, Interrupted("interrupted. Every reply is stored; run again to go on."))

    return _handling(interrupt, signal.SIGINT, signal.SIGTERM)


def sudden_interrupt() -> AbstractContextManager[None]:
    """For work that blocks the event loop, which would hold a Ctrl-C back until the work ends."""
    return _handling(signal.default_int_handler, signal.SIGINT)


@contextmanager
def _handling(handler: Callable[..., None], *numbers: int) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
