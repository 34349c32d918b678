"""Buy one reply: wait for the gate and the budget, try, and try again. This is the only layer that retries."""

import time
from contextlib import suppress
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from cotscope.core.params import Run
from cotscope.core.replies import Reply, estimate_prompt_tokens
from cotscope.errors import MODEL, Key, UserError
from cotscope.models.budget import Budget
from cotscope.models.endpoint import Engine
from cotscope.models.gate import Gate
from cotscope.models.responses import PassingFault, TimedOut, Unreachable
from cotscope.store.keys import Request

_FIRST_WAIT = 0.2
_BACKOFF = wait_random_exponential(multiplier=_FIRST_WAIT, min=_FIRST_WAIT / 2, max=30)
# Seconds for which an address may take no connection: before it has ever answered, and after.
_ABSENT, _GONE = 1.0, 8.0
# Refusals further apart than one try at connecting are separate blips.
_SAME_OUTAGE = 6.0
_MOST_TIME_OUTS = 5


class Client:
    def __init__(self, engine: Engine, gate: Gate, run: Run, budget: Budget) -> None:
        self.gate = gate
        self.budget = budget
        self.engine = engine
        self.retries = 0
        self._run = run
        self._answered = False
        self._failing_since: float | None = None
        self._outage: tuple[float, float] | None = None

    async def buy(self, request: Request) -> Reply:
        counted = self._run.tokens_per_minute or self._run.max_cost is not None
        prompt_tokens = estimate_prompt_tokens(request.body["messages"]) if counted else 0
        try:
            return await self._try(request, prompt_tokens, _FIRST_WAIT)
        except PassingFault as fault:
            return await self._retry(request, prompt_tokens, fault)

    async def _retry(self, request: Request, prompt_tokens: int, first: PassingFault) -> Reply:
        """Setting tenacity up takes a tenth of a call's time, so only a call that has failed comes here."""
        time_outs = 0

        def wait(state: RetryCallState) -> float:
            nonlocal time_outs
            fault: Any = state.outcome and state.outcome.exception()
            self.retries, time_outs = self.retries + 1, time_outs + isinstance(fault, TimedOut)
            self._bear(fault)
            return min(_BACKOFF(state), 0.5) if isinstance(fault, Unreachable) else fault.wait or _BACKOFF(state)

        retrying = AsyncRetrying(
            self.gate.sleep,
            stop=lambda _: time_outs == _MOST_TIME_OUTS,
            wait=wait,
            retry=retry_if_exception_type(PassingFault),
            reraise=True,
        )
        with suppress(TimedOut):
            async for attempt in retrying:
                with attempt:
                    if attempt.retry_state.attempt_number == 1:
                        raise first
                    reply = await self._try(request, prompt_tokens, _BACKOFF(attempt.retry_state))
                    return reply._replace(retries=attempt.retry_state.attempt_number - 1)
        # Each try may be billed, so this call is given up; but the others finish first.
        while self.gate.active:
            await self.gate.sleep(1)
        slow = f"a call took over {self._run.timeout:g} s, {time_outs} times. Raise "
        raise UserError(slow, Key("run", "timeout"), ".", at=MODEL)

    async def _try(self, request: Request, prompt_tokens: int, backoff: float) -> Reply:
        worst, cost = self.budget.worst(prompt_tokens), None
        await self.gate.enter()
        try:
            self.gate.check()
            await self.budget.reserve(worst)
            try:
                await self.gate.pace(paced := prompt_tokens + (self.budget.model.token_limit or 0))
                sent_at = time.monotonic()
                reply = await self.engine.complete(request)
                cost = self.budget.cost_of(reply, prompt_tokens)
            except PassingFault as fault:
                if fault.throttled:
                    self.gate.throttled(sent_at, backoff if fault.wait is None else fault.wait)
                if isinstance(fault, TimedOut) and self._run.max_cost is not None:
                    self.budget.cost += worst
                raise
            finally:
                self.budget.settle(worst, cost)
            known = reply.prompt_tokens is not None and reply.completion_tokens is not None
            self.gate.succeeded((reply.prompt_tokens or 0) + (reply.completion_tokens or 0) - paced if known else 0)
            self._answered, self._failing_since, self._outage = True, None, None
            return reply
        finally:
            self.gate.leave()

    def _bear(self, fault: PassingFault) -> None:
        """Give up only when nothing at all has succeeded for long."""
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        began = self._outage[0] if self._outage and now - self._outage[1] < _SAME_OUTAGE else now
        self._outage = (began, now) if isinstance(fault, Unreachable) else None
        if self._outage and now - began > (_GONE if self._answered else _ABSENT):
            raise UserError(
                f"{fault}. Start the server or correct the address, and run again.", at=Key("model", "base_url")
            )
        if (fault.wait or 0) > self._run.patience:
            raise UserError(
                f"the server asks for a wait of {fault.wait:.0f} s. Run again then. It said: {fault}", at=MODEL
            )
        if now - self._failing_since > self._run.patience:
            raise UserError(
                f"no call has succeeded for {self._run.patience:g} s (",
                Key("run", "patience"),
                f"). Run again when the server is well. The last fault: {fault}",
                at=MODEL,
            )
