"""Buy one reply: wait for the gate and the budget, try, and try again."""

import time
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from cotscope.errors import UserError
from cotscope.models.budget import Budget, CallSize
from cotscope.models.endpoint import Engine
from cotscope.models.faults import PassingFault, Rejected, TimedOut, Unreachable
from cotscope.models.gate import Gate
from cotscope.models.health import Health
from cotscope.replies import Reply
from cotscope.store.keys import Request

_FIRST_WAIT = 0.2
_BACKOFF = wait_random_exponential(multiplier=_FIRST_WAIT, min=_FIRST_WAIT / 2, max=10)


class Client:
    """Buys replies from one engine, within the gate and the budget."""

    def __init__(self, engine: Engine, gate: Gate, budget: Budget, health: Health) -> None:
        self.engine = engine
        self.retries = 0
        self._gate, self._budget, self.health = gate, budget, health
        self._open = 0
        """Calls that may yet succeed."""

    async def buy(self, request: Request) -> Reply:
        size = self._budget.size_of(request)
        self._open += 1
        try:
            try:
                return await self._try(request, size, _FIRST_WAIT)
            except PassingFault as fault:
                return await self._retry(request, size, fault)
            finally:
                self._open -= 1
        except Rejected as rejection:
            while True:
                self.health.check_rejected(request.key, rejection, others_open=self._open > 0)
                await self._gate.sleep(0.05)

    async def _retry(self, request: Request, size: CallSize, first: PassingFault) -> Reply:
        """Setting tenacity up takes a tenth of a call's time, so only a call that has failed comes here."""

        def wait(state: RetryCallState) -> float:
            fault: Any = state.outcome and state.outcome.exception()
            self.health.check_retry(request.key, fault, state.start_time)
            self.retries += 1
            return min(_BACKOFF(state), 0.5) if isinstance(fault, Unreachable) else fault.wait or _BACKOFF(state)

        async for attempt in AsyncRetrying(self._gate.sleep, wait=wait, retry=retry_if_exception_type(PassingFault)):
            with attempt:
                retries = attempt.retry_state.attempt_number - 1
                if not retries:
                    raise first
                reply = await self._try(request, size, _BACKOFF(attempt.retry_state))
        return reply._replace(retries=retries)

    async def _try(self, request: Request, size: CallSize, backoff: float) -> Reply:
        gate, budget = self._gate, self._budget
        await gate.enter()
        try:
            gate.check()
            held, bill, stored = await budget.reserve(size), None, False
            try:
                await gate.pace(size.tokens)
                # Should the call be cancelled from here on, the server may still finish it.
                sent_at, served, bill = time.monotonic(), gate.served, Reply()
                bill, stored = await self.engine.complete(request), True
            except (PassingFault, Rejected) as fault:
                bill = getattr(fault, "billed", None)
                self.health.failed(request.key, fault)
                if isinstance(fault, TimedOut):
                    gate.timed_out(gate.served - served)
                elif isinstance(fault, PassingFault) and fault.throttled:
                    gate.throttled(sent_at, backoff if fault.wait is None else fault.wait)
                raise
            except UserError:
                bill = None
                raise
            finally:
                if bill and (stored or bill.completion_tokens is not None):
                    budget.learn(bill, size)
                budget.settle(held, budget.cost_of(bill, size) if bill else None, stored)
            known = bill.prompt_tokens is not None and bill.completion_tokens is not None
            more = (bill.prompt_tokens or 0) + (bill.completion_tokens or 0) - size.tokens if known else 0
            gate.succeeded(more, time.monotonic() - sent_at)
            self.health.succeeded(request.key)
            return budget.priced(bill, size)
        finally:
            gate.leave()
