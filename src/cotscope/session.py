"""The `ask` that goes to the store, and then to the model. It knows nothing of studies."""

import asyncio
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Self

from cotscope.errors import UserError, note
from cotscope.messages import Message
from cotscope.models.budget import Budget
from cotscope.models.client import Client
from cotscope.models.engines import limits_for, start_engine
from cotscope.models.faults import GaveUp, ServerDown
from cotscope.models.gate import Gate
from cotscope.models.health import Health
from cotscope.models.own_client import OUR_OWN, Connection
from cotscope.models.prices import price_of
from cotscope.params.model import Model
from cotscope.params.sections import Run
from cotscope.replies import CUT_PROMPT_WARNING, NO_OPTIONS, Ask, Options, Reply, looks_cut
from cotscope.store import Store
from cotscope.store.addresses import Addresses
from cotscope.store.keys import Request, Requests, revision_for, revision_record

_SAME_SAMPLES = (
    "with a seed in extra_body, or a sample_temperature of 0, the samples of a call are copies of each other. "
    "They always agree, so votes mend nothing. Take that setting out."
)


class Session:
    """Asks one model, within limits, and buys no reply twice. It belongs to one event loop.

    No key is read and no engine started until a reply is missing. The user's own weights are looked for under `root`.
    An error stops all calls, as a sweep needs, unless the session `has_many_callers`. Then it reaches its own alone.
    """

    def __init__(
        self,
        model: Model,
        store: Store,
        limits: Run | None = None,
        root: Path = Path(),
        connection: Connection = OUR_OWN,
        has_many_callers: bool = False,
        health: Health | None = None,
    ) -> None:
        limits = limits_for(model, limits or Run())
        self.model = model
        self.store = store
        self.limits = limits
        self.gate = Gate(limits, keep_chains=model.is_local)
        self.given_up: dict[str, GaveUp] = {}
        """By key. Such a request raises `GaveUp` for whoever asks it, and stops no other."""
        self._addresses = Addresses(model, store, connection.urls)
        self._addresses.check()
        self._has_many_callers = has_many_callers
        self._health = health or self._fresh_health()
        self._root = root
        self._connection = connection
        self._revision = revision_for(model, root, store.record.about)
        self._requests = Requests(model, self._revision)
        self._client: Client | None = None
        self._awaited: dict[str, list[asyncio.Future[None]]] = {}
        self._warned: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._client:
            await self._client.engine.close()
        self.store.journal.close()

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.model, self.limits, price_of(self.model), self.store.journal)

    @property
    def retries(self) -> int:
        return self._client.retries if self._client else 0

    def connect(self) -> Client:
        if self._client is None:
            # A cap that cannot be kept is refused before an engine is started.
            budget = self.budget
            self.store.journal.check_writable()
            if self.model.engine == "openvino":
                # A later run must go on with the same weights, wherever the hub has moved since.
                record = self.store.record
                record.write_about(**revision_record(self.model, self._revision, record.about))
            engine = start_engine(self.model, self._revision, self._root, self.limits, self._connection)
            self._client = Client(engine, self.gate, budget, self._health)
        return self._client

    def start_afresh(self) -> None:
        """Forget the faults so far, once no call is left. What was spent stays spent."""
        if self._client:
            self._client.health = self._fresh_health()

    def _fresh_health(self) -> Health:
        return Health(self.limits, self.store.failing(), proven=not self.store.empty)

    async def ask(self, messages: list[Message], sample: int = 0, options: Options = NO_OPTIONS) -> Reply:
        return await self.ask_for("")(messages, sample, options)

    def ask_for(self, owner: str, bought: Callable[[Reply], None] | None = None) -> Ask:
        """An `ask` on behalf of this item. `bought` is told of each reply that was not in the store."""

        async def ask(messages: list[Message], sample: int = 0, options: Options = NO_OPTIONS) -> Reply:
            request = self._requests.make(messages, sample, owner, options)
            # Of calls with one key, one is sent and the others wait for it.
            while (waiting := self._awaited.get(request.key)) is not None:
                waiting.append(asyncio.get_running_loop().create_future())
                await waiting[-1]
            reply = self.store.get(request.key)
            if reply is None:
                if sample and _is_repeatable(request):
                    self._warn(_SAME_SAMPLES)
                reply = await self.buy(request)
                if bought:
                    bought(reply)
            self._addresses.note()
            return reply

        return ask

    async def buy(self, request: Request, accepts: Callable[[Reply], bool] | None = None) -> Reply:
        """Buy a reply and store it. One that `accepts` finds unfit is kept under no call's key."""
        if request.key in self.given_up:
            raise copy(self.given_up[request.key])
        self._awaited[request.key] = []
        try:
            self.gate.check()
            reply = await self.connect().buy(request)
            self.store.journal.put(
                reply._replace(key=f"unfit-{reply.key}") if accepts and not accepts(reply) else reply
            )
        except GaveUp as error:
            self.given_up[request.key] = error
            self.store.journal.ledger.give_up(request.key, str(error))
            raise
        except UserError as error:
            if not (self._has_many_callers or isinstance(error, ServerDown)):
                self.gate.stop(error)
            raise
        finally:
            for waiter in self._awaited.pop(request.key):
                if not waiter.done():
                    waiter.set_result(None)
        for warning in _warnings(request, reply):
            self._warn(warning)
        return reply

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            note(f"warning: {self.model.name}: {warning}")


def _is_repeatable(request: Request) -> bool:
    return request.body.get("temperature") == 0 or request.body.get("seed") is not None


def _warnings(request: Request, reply: Reply) -> Iterator[str]:
    if looks_cut(request.body["messages"], reply):
        yield CUT_PROMPT_WARNING
    if reply.finish_reason == "unfinished":
        yield "a reply has no finish_reason, as when Ollama breaks off a loop. Such replies count as truncated."
    written, limit = (reply.completion_tokens or 0) - (reply.reasoning_tokens or 0), request.token_limit
    if limit and written > limit and "max_completion_tokens" in request.body:
        yield "the server wrote more than max_completion_tokens allows. Ollama knows only max_tokens: use that key."
