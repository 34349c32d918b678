"""What may be spent on a model. Whatever a server may bill counts, whether or not it brought a reply."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from typing import Literal, NamedTuple

from cotscope.cost import dollars_for
from cotscope.errors import MODEL, Key, UserError
from cotscope.messages import attachments_in
from cotscope.models.prices import price_at_length, surcharge
from cotscope.params.model import Model, Price
from cotscope.params.sections import Run
from cotscope.replies import Reply
from cotscope.store import Journal
from cotscope.store.keys import Request
from cotscope.store.ledger import Spent
from cotscope.store.tally import SpendingTally

# A tokenizer may cut a prompt finer than our estimate does.
_PROMPT_MARGIN = 1.5
# Tokens that a server bills beyond the token limit have no bound. We allow for this many times the most seen.
_HIDDEN_MARGIN = 2
# The tokens that a reply is allowed for, where its request sets no limit.
_WITHOUT_A_LIMIT = 32_768
# An image is allowed at least this many tokens, and more once one has been billed at more.
_ATTACHMENT_TOKENS = 3000
# The characters of an attached file that count as one more image.
_AS_AN_IMAGE = 25_000
# Under a cap on cost, this many calls are in flight at first, and one more with each that shows what it cost.
FIRST_CALLS = 2
# How often a call that waits for room looks at what other processes have spent.
_LOOK_SECONDS = 0.1
_AS_PRICED = 1.01


class OverBudget(UserError):
    """A cap leaves no room for another call."""


class SearchSpent(OverBudget):
    """A search has come to the end of its own budget. That is no failure."""


class CallSize(NamedTuple):
    """The size of a call before it is sent. The prompt's tokens are our estimate, or 0 where nothing needs one."""

    prompt_tokens: int
    token_limit: int
    attachments: float = 0
    """Its images. A file counts as several, by its size."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.token_limit


class Budget:
    """A call goes only if it would fit at its worst. `earlier` is what the whole study has spent before this run."""

    def __init__(self, model: Model, run: Run, price: Price | None, journal: Journal) -> None:
        self.price = price
        self.spent = self.earlier = Spent()
        self.shown = 0
        """How many replies have shown what a call costs."""
        self.hidden_tokens = 0
        """The most that any reply was billed beyond its visible text or its token limit."""
        self.tallies: dict[Literal["run", "total"], SpendingTally] = {}
        """Where other processes spend under the caps of this run, or under the total ones."""
        self.run = run
        self._model, self._journal = model, journal
        self._held = Spent()
        self._until: tuple[float, float] = inf, inf
        self._prompt_ratio = self._bill_ratio = 1.0
        self._attachment_tokens: float | None = None
        """The most that one was billed at, once any has been."""
        self._turn, self._settled = asyncio.Lock(), asyncio.Event()
        self.allow()

    def allow(self, calls: float = inf, cost: float = inf) -> None:
        """From now on, at most this much more; as a search's budget demands."""
        self._until = self.spent.calls + calls, self.spent.cost + cost
        run = self.run
        cap = next(
            (Key("run", name) for name in ("max_cost", "max_total_cost") if getattr(run, name) is not None), None
        )
        cap = cap or (Key("experiment", "budget.max_cost") if cost < inf else None)
        self.caps_cost = bool(cap and self.price and (self.price.input or self.price.output))
        self.capped = bool(cap) or calls < inf or run.max_calls is not None or run.max_total_calls is not None
        if cap and self.price is None:
            lacking = "price: {input: …, output: …}, in dollars per million tokens"
            raise UserError(cap, " cannot be kept for ", MODEL, f" without its {lacking}. Add that.")

    def size_of(self, request: Request) -> CallSize:
        needed = self.caps_cost or self.run.tokens_per_minute
        if not needed:
            return CallSize(0, request.token_limit or 0)
        parts = [part for message in request.body["messages"] for part in attachments_in(message)]
        attachments = sum(
            1 if "image" in str(part.get("type")) else 1 + len(str(part)) / _AS_AN_IMAGE for part in parts
        )
        return CallSize(request.estimate_prompt_tokens(), request.token_limit or 0, attachments)

    def worst(self, size: CallSize) -> float:
        if self.price is None:
            return 0.0
        each = max(self._attachment_tokens or 0, _ATTACHMENT_TOKENS)
        prompt = (size.prompt_tokens * self._prompt_ratio + size.attachments * each) * _PROMPT_MARGIN
        completion = (size.token_limit or _WITHOUT_A_LIMIT) + _HIDDEN_MARGIN * self.hidden_tokens
        price = price_at_length(self.price, self._model, prompt)
        return self._bill_ratio * max(price.of(prompt, completion), price.of(prompt, completion, written=prompt))

    def cost_of(self, reply: Reply, size: CallSize | None = None) -> float:
        """What a reply counts towards a cap: what it was bought for, whatever the price has become since.

        A reply without usage counts at its worst.
        """
        if reply.cost is not None:
            return reply.cost
        if self.price is None or reply.finish_reason == "too_long":
            return 0.0
        dollars = dollars_for([reply], price_at_length(self.price, self._model, reply.prompt_tokens or 0))
        if dollars is None:
            return self.worst(size or CallSize(0, self._model.token_limit or 0))
        return dollars * surcharge(self._model, reply.service_tier)

    def priced(self, reply: Reply, size: CallSize | None = None) -> Reply:
        return reply._replace(cost=self.cost_of(reply, size)) if self.price else reply

    def learn(self, reply: Reply, size: CallSize | None = None) -> None:
        """Take in how far this reply's bill went beyond what we allow for."""
        prompt_tokens, limit, attachments = size or (0, self._model.token_limit, 0)
        # A reply that was stored without its cost is from a release that overlooked some tokens.
        self.shown += reply.finish_reason != "too_long" and (size is not None or reply.cost is not None)
        beyond = (reply.completion_tokens or 0) - (limit or _WITHOUT_A_LIMIT)
        self.hidden_tokens = max(self.hidden_tokens, reply.reasoning_tokens or 0, beyond)
        if attachments and reply.prompt_tokens:
            each = (reply.prompt_tokens - prompt_tokens) / attachments
            self._attachment_tokens = max(self._attachment_tokens or 0, each)
        elif prompt_tokens and reply.prompt_tokens:
            self._prompt_ratio = max(self._prompt_ratio, reply.prompt_tokens / prompt_tokens)
        if size is not None:
            self._bill_ratio = max(self._bill_ratio, self._over_the_price(reply, size))

    def _over_the_price(self, reply: Reply, size: CallSize | None = None) -> float:
        """What a reply is said to have cost, over what it would at our price."""
        if reply.cost is None:
            return surcharge(self._model, reply.service_tier)
        expected = self.cost_of(reply._replace(cost=None, service_tier=None), size)
        return reply.cost / expected if reply.cost and expected else 1.0

    def total_of(self, replies: Iterable[Reply], writer: str = "") -> Spent:
        """What these replies cost, with what this writer's ledger holds besides. The budget learns from them."""
        calls, cost = self._journal.ledger.total(writer)
        shown, dearer = self.shown, False
        for reply in replies:
            self.learn(reply)
            calls, cost = calls + 1, cost + self.cost_of(reply)
            dearer = dearer or self._over_the_price(reply) > _AS_PRICED
        if dearer:
            # The server bills above the price, or the price has changed. Only a new reply can show which.
            self.shown = shown
        return Spent(calls, cost)

    def written_by(self, writer: str) -> Spent:
        return self.total_of(self._journal.written_by(writer), writer)

    def left(self) -> tuple[float, float]:
        """Calls and dollars, under the tighter of the run's cap and the study's."""
        room = self._room()
        calls, cost = (min(left for name, left in room.items() if name.endswith(unit)) for unit in ("calls", "cost"))
        return calls, cost

    def exceeded(self, worst: float) -> OverBudget | None:
        """Why no more call of this cost may go, if none may."""
        short = {name: room for name, room in self._room().items() if room < (1 if name.endswith("calls") else worst)}
        if not short:
            return None
        # A search that is at its own end and at the run's ends well.
        ended = [name for name in short if name.startswith("search") and short[name] <= 0]
        cap = min(ended or short, key=lambda name: (name.endswith("cost"), short[name]))
        if cap.startswith("search"):
            return SearchSpent("the search's budget is spent.")
        whole = "total" in cap
        calls, cost = self._used()["total" if whole else "run"].plus(-self._held)
        spent = f"{calls:,} calls" + (f" and ${cost:,.4f}" if self.price else "")
        way_on = "Raise the limit to go on." if whole else "Run again to spend as much once more, or raise the limit."
        where = " in the whole study" if whole else ""
        after = f" after {spent}{where}. {self._assumed() if whole else ''}Every reply is stored. {way_on}"
        return OverBudget(MODEL, " stopped at ", Key("run", cap), after)

    async def reserve(self, size: CallSize) -> Spent:
        """Wait until the call fits beside those in flight. `settle` must follow."""
        if not self.capped:
            return Spent()
        async with self._turn:
            while (held := self._hold(size)) is None:
                self._settled.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._settled.wait(), _LOOK_SECONDS if self.tallies else None)
        return held

    def settle(self, held: Spent, cost: float | None, stored: bool) -> None:
        """`cost` is None where nothing can have been billed. Unless the reply is `stored`, the ledger must keep it."""
        billed = Spent() if cost is None else Spent(1, cost)
        self._held, self.spent = self._held.plus(-held), self.spent.plus(billed)
        self._settled.set()
        change = -held if stored else billed.plus(-held)
        if any(change):
            self._journal.ledger.enter(change, self._journal.writer)
        for tally in self._distinct_tallies():
            # The reply is yet to be stored. A tally that cannot be written keeps the call at its worst.
            with suppress(OSError), tally.opened():
                tally.add(billed.plus(-held), busy=bool(self._held.calls))

    def _hold(self, size: CallSize) -> Spent | None:
        """Set a call's worst aside, or give None if it has to wait for the calls in flight."""
        held = Spent(1, self.worst(size))
        with self._tallies_opened():
            reason = self.exceeded(held.cost)
            if reason and not (self._held.calls or any(tally.others_busy for tally in self.tallies.values())):
                raise reason
            shown = 0 if size.attachments and self._attachment_tokens is None else self.shown
            if reason or (self.caps_cost and self._held.calls >= FIRST_CALLS + shown):
                return None
            self._journal.ledger.enter(held, self._journal.writer)
            for tally in self._distinct_tallies():
                tally.add(held, busy=True)
        self._held = self._held.plus(held)
        return held

    @contextmanager
    def _tallies_opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            for tally in self._distinct_tallies():
                stack.enter_context(tally.opened())
            yield

    def _distinct_tallies(self) -> Iterable[SpendingTally]:
        """One tally may serve both kinds of cap."""
        return dict.fromkeys(self.tallies.values())

    def _used(self) -> dict[str, Spent]:
        """What counts towards the run's caps, and towards the total ones."""
        own = self.spent.plus(self._held)
        used = {"run": own, "total": own.plus(self.earlier)}
        return used | {scope: tally.total for scope, tally in self.tallies.items()}

    def _assumed(self) -> str:
        calls, cost = Spent() if self._held.calls else self._journal.ledger.total()
        if calls <= 0 or cost <= 0:
            return ""
        return (
            f"Of that, ${cost:,.4f} is assumed for {calls:,} calls that left no reply, as after a kill. "
            "Your bill may be lower by up to that much. "
        )

    def _room(self) -> dict[str, float]:
        own, used = self.spent.plus(self._held), self._used()
        counted = {
            "max_total_calls": used["total"].calls,
            "max_total_cost": used["total"].cost,
            "max_calls": used["run"].calls,
            "max_cost": used["run"].cost,
        }
        room = {"search_calls": self._until[0] - own.calls, "search_cost": self._until[1] - own.cost}
        for name, spent in counted.items():
            cap = getattr(self.run, name)
            room[name] = inf if cap is None else cap - spent
        return room
