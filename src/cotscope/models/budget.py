"""What one run may spend on one model, and what its calls cost."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cotscope.core.params import Model, Price, Run
from cotscope.core.replies import Reply
from cotscope.errors import MODEL, Key, UserError

# A tokenizer may cut a prompt finer than our estimate does.
_PROMPT_MARGIN = 1.5


class OverBudget(UserError):
    pass


def price_of(model: Model) -> Price | None:
    """The price in params, or else the provider's list price as genai-prices has it, at its dearest hour."""
    if model.price or model.engine == "embedded":
        return model.price or Price(input=0, output=0)
    from genai_prices import Usage, calc_price

    usage, now = Usage(input_tokens=1000, output_tokens=1000), datetime.now(UTC)
    try:
        week = [
            calc_price(usage, model.name, provider_api_url=model.base_url[0], genai_request_timestamp=now + hours)
            for hours in (timedelta(hours=hour) for hour in range(7 * 24))
        ]
    except LookupError:
        return None
    dearest = max(week, key=lambda listed: listed.total_price)
    return Price(input=float(dearest.input_price * 1000), output=float(dearest.output_price * 1000))


@dataclass
class Budget:
    """A call goes only if it would fit even at its token limit, so the budget is never passed."""

    model: Model
    run: Run
    price: Price | None
    calls: int = 0
    cost: float = 0.0
    _open: int = 0
    _held: float = 0.0
    _settled: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        if self.run.max_cost is not None and (self.price is None or not self.model.token_limit):
            lacking = (
                "price: {input: …, output: …}, in dollars per million tokens" if self.price is None else "max_tokens"
            )
            raise UserError(Key("run", "max_cost"), " cannot be kept for ", MODEL, f" without its {lacking}. Add that.")

    def worst(self, prompt_tokens: float) -> float:
        return self.price.of(prompt_tokens * _PROMPT_MARGIN, self.model.token_limit or 0) if self.price else 0.0

    def cost_of(self, reply: Reply, prompt_tokens: float = 0) -> float:
        """A reply without usage counts as if it had reached the token limit."""
        if self.price is None or reply.finish_reason == "too_long":
            return 0.0
        if reply.prompt_tokens is None or reply.completion_tokens is None:
            return self.worst(prompt_tokens)
        return self.price.of(reply.prompt_tokens, reply.completion_tokens)

    def exceeded(self, worst: float) -> OverBudget | None:
        if self.run.max_calls is not None and self.calls + self._open >= self.run.max_calls:
            limit = "max_calls"
        elif self.run.max_cost is not None and self.cost + self._held + worst > self.run.max_cost:
            limit = "max_cost"
        else:
            return None
        spent = f"{self.calls:,} calls" + (f" and ${self.cost:,.4f}" if self.price else "")
        return OverBudget(
            MODEL,
            " stopped at ",
            Key("run", limit),
            f" after {spent}. Every reply is stored. Run again to spend as much once more, or raise the limit.",
        )

    async def reserve(self, worst: float) -> None:
        while reason := self.exceeded(worst):
            if not self._open:
                raise reason
            self._settled.clear()
            await self._settled.wait()
        self._open += 1
        self._held += worst

    def settle(self, worst: float, cost: float | None) -> None:
        """`cost` is None where no reply came."""
        self._open -= 1
        self._held -= worst
        if cost is not None:
            self.charge(cost)
        self._settled.set()

    def recount(self, replies: Iterable[Reply]) -> None:
        """Start again from what these replies cost."""
        self.calls, self.cost = 0, 0.0
        for reply in replies:
            self.charge(self.cost_of(reply))

    def charge(self, cost: float) -> None:
        self.calls += 1
        self.cost += cost
