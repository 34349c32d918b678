"""Buy one reply: wait for the gate and the budget, try, and try again. This is the only layer that retries."""

import random
import time
from itertools import count

from cotscope.errors import UserError
from cotscope.models.budget import Budget
from cotscope.models.endpoint import Engine
from cotscope.models.gate import Gate
from cotscope.models.requests import Request
from cotscope.models.responses import PassingFault, Unreachable
from cotscope.params import Run
from cotscope.replies import Reply, estimate_prompt_tokens

_FIRST_WAIT, _LONGEST_WAIT = 0.2, 30.0
# Seconds for which an address may take no connection: before it has ever answered, and after.
_ABSENT, _GONE = 1.0, 8.0


class Client:
    def __init__(self, slug: str, engine: Engine, run: Run, budget: Budget) -> None:
        self.gate = Gate(run.concurrency, run.requests_per_minute, run.tokens_per_minute)
        self.budget = budget
        self.engine = engine
        self.retries = 0
        self._slug = slug
        self._run = run
        self._answered = False
        self._failing_since: float | None = None
        self._unreachable_since: float | None = None
        self._usual_completion = float(budget.model.token_limit or 0)

    async def buy(self, request: Request) -> Reply:
        counted = self._run.tokens_per_minute or self._run.max_cost is not None
        prompt_tokens = estimate_prompt_tokens(request.body["messages"]) if counted else 0
        try:
            for tries in count():
                backoff = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(tries, 10)) * random.uniform(0.5, 1)
                try:
                    return (await self._try(request, prompt_tokens, backoff))._replace(retries=tries)
                except PassingFault as fault:
                    self.retries += 1
                    self._bear(fault)
                    await self.gate.sleep(
                        min(backoff, 0.5) if isinstance(fault, Unreachable) else fault.wait or backoff
                    )
        except UserError as error:
            self.gate.stop(error)
            raise
        raise AssertionError("count() does not end")

    async def _try(self, request: Request, prompt_tokens: int, backoff: float) -> Reply:
        worst, cost = self.budget.worst(prompt_tokens), None
        await self.gate.enter()
        try:
            self.gate.check()
            await self.budget.reserve(worst)
            try:
                await self.gate.pace(expected := prompt_tokens + self._usual_completion)
                sent_at = time.monotonic()
                reply = await self.engine.complete(request)
                cost = self.budget.cost_of(reply, prompt_tokens)
            except PassingFault as fault:
                if fault.throttled:
                    self.gate.throttled(sent_at, backoff if fault.wait is None else fault.wait)
                raise
            finally:
                self.budget.settle(worst, cost)
            self._succeeded(reply, expected)
            return reply
        finally:
            self.gate.leave()

    def _succeeded(self, reply: Reply, expected: float) -> None:
        used = expected
        if reply.prompt_tokens is not None and reply.completion_tokens is not None:
            used = reply.prompt_tokens + reply.completion_tokens
            self._usual_completion += (reply.completion_tokens - self._usual_completion) * (
                0.1 if self._answered else 1
            )
        self.gate.succeeded(used - expected)
        self._answered, self._failing_since, self._unreachable_since = True, None, None

    def _bear(self, fault: PassingFault) -> None:
        """Give up only when nothing at all has succeeded for long."""
        now, key = time.monotonic(), f"models.{self._slug}"
        self._failing_since = self._failing_since or now
        self._unreachable_since = (self._unreachable_since or now) if isinstance(fault, Unreachable) else None
        if self._unreachable_since and now - self._unreachable_since > (_GONE if self._answered else _ABSENT):
            raise UserError(f"{key}.base_url: {fault}. Start the server or correct the address, and run again.")
        if (fault.wait or 0) > self._run.patience:
            raise UserError(
                f"{key}: the server asks for a wait of {fault.wait:.0f} s. Run again then. It said: {fault}"
            )
        if now - self._failing_since > self._run.patience:
            raise UserError(
                f"{key}: no call has succeeded for {self._run.patience:g} s (run.patience). "
                f"Run again when the server is well. The last fault: {fault}"
            )
