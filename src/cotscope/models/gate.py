"""When a call may go: within the concurrency, the rates, and any pause that the server asked for."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from copy import copy

from cotscope.errors import UserError
from cotscope.models.budget import SearchSpent
from cotscope.params.sections import Run

# Calls in flight that are won back with each success after throttling.
_RECOVERY = 0.25
# Timers wake late. A pacer may make up for this many seconds, or high rates would never be reached.
_SLACK = 0.02


class Gate:
    """Lets calls through within the concurrency and the rates.

    Rates are kept by spacing calls evenly, not in bursts, since providers enforce them over short windows.

    With `keep_chains`, a chain's next call takes the place of its last, while the server still holds its turns.
    Otherwise it queues, so that the last chains of a sweep end together.
    """

    def __init__(self, run: Run, keep_chains: bool = False) -> None:
        self.limit = self._most = float(run.concurrency)
        self.active = self.served = 0
        self.reason: UserError | None = None
        self._request_seconds = 60 / run.requests_per_minute if run.requests_per_minute else 0.0
        self._token_seconds = 60 / run.tokens_per_minute if run.tokens_per_minute else 0.0
        self._keep_chains = keep_chains
        self._timeout, self._queues = run.timeout, False
        self._requests_at = self._tokens_at = self._paused_until = self._cut_at = 0.0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._turn = asyncio.Lock()
        self._stopped = asyncio.Event()

    async def enter(self) -> None:
        """Take a place among the calls in flight. `leave` must follow."""
        if self.active >= int(self.limit):
            place = asyncio.get_running_loop().create_future()
            self._waiting.append(place)
            try:
                await place
            except asyncio.CancelledError:
                if not place.cancelled():
                    self.leave()
                raise
        else:
            self.active += 1

    def leave(self) -> None:
        self.active -= 1
        if self._keep_chains:
            # A chain asks again without yielding to the loop, and so comes first.
            asyncio.get_running_loop().call_soon(self._admit)
        else:
            self._admit()

    async def pace(self, tokens: float) -> None:
        """Wait until a call of about this many tokens may be sent."""
        if not (self._request_seconds or self._token_seconds or self._paused_until):
            self.check()
            return
        async with self._turn:
            while (wait := max(self._requests_at, self._tokens_at, self._paused_until) - time.monotonic()) > 0:
                await self.sleep(min(wait, 0.25))
            self.check()
            since = time.monotonic() - _SLACK
            self._requests_at = max(self._requests_at, since) + self._request_seconds
            self._tokens_at = max(self._tokens_at, since) + tokens * self._token_seconds

    def succeeded(self, more_tokens: float, seconds: float) -> None:
        """`more_tokens` is what the call took beyond what it was paced for."""
        self._tokens_at += more_tokens * self._token_seconds
        self.served += 1
        if not self._queues or seconds < self._timeout / 2:
            self.limit = min(self._most, self.limit + _RECOVERY)

    def timed_out(self, served_meanwhile: int) -> None:
        """A server that queues calls gets through that many in one time-out, so half as many in flight are safe."""
        self._queues = True
        self.limit = max(1.0, min(self.limit, served_meanwhile / 2))

    def throttled(self, sent_at: float, wait: float) -> None:
        now = time.monotonic()
        self._paused_until = max(self._paused_until, now + wait)
        # A whole wave is refused at once; that is one piece of news.
        if sent_at >= self._cut_at:
            self.limit, self._cut_at = max(1.0, self.limit / 2), now

    def stop(self, reason: UserError) -> None:
        """Calls in flight go on, since they are paid for."""
        # The end of a search's budget is passed over, so it must not hide a real reason.
        if self.reason is None or (isinstance(self.reason, SearchSpent) and not isinstance(reason, SearchSpent)):
            self.reason = reason
        self._stopped.set()

    def resume(self) -> None:
        """After a stop, once no call is left."""
        self.reason = None
        self._stopped.clear()

    def check(self) -> None:
        if self.reason:
            raise copy(self.reason)

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)
        self.check()

    def _admit(self) -> None:
        while self._waiting and self.active < int(self.limit):
            place = self._waiting.popleft()
            if not place.done():
                self.active += 1
                place.set_result(None)
