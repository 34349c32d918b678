"""The `ask` that goes to the store, then to the model."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from cotscope.errors import UserError, at, note
from cotscope.models.budget import Budget, price_of
from cotscope.models.client import Client
from cotscope.models.embedded.engine import Embedded
from cotscope.models.embedded.process import SLOTS
from cotscope.models.embedded.weights import gguf_file
from cotscope.models.endpoint import Endpoint, Engine
from cotscope.models.requests import Request
from cotscope.params import Run
from cotscope.protocols import Procedure
from cotscope.protocols.problem import Problem, Reading, together
from cotscope.replay import Replay
from cotscope.replies import CUT_PROMPT_WARNING, Message, Reply, looks_cut
from cotscope.study import Shard
from cotscope.tasks.items import Item


@dataclass
class Tally:
    """What was bought for a cell in this run, and how its items came out."""

    counts: Counter[str] = field(default_factory=Counter)
    cost: float = 0.0

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        self.cost += other.cost


class Buyer:
    def __init__(self, replay: Replay, run: Run) -> None:
        slug, model = replay.slug, replay.model
        engine: Engine
        with at("params.yaml"):
            budget = Budget(slug, model, run, price_of(model))
            if model.engine == "embedded":
                # On a CPU a long reply is slow, not lost.
                timeout = run.timeout if "timeout" in run.model_fields_set else 24 * 3600
                engine = Embedded(slug, model, gguf_file(slug, model, replay.study.layout.root), timeout)
                run = run.model_copy(update={"concurrency": min(run.concurrency, SLOTS)})
            else:
                engine = Endpoint.of(slug, model, run.timeout)
        self.client = Client(slug, engine, run, budget)
        self.concurrency = run.concurrency
        self._replay = replay
        self._awaited: dict[str, asyncio.Event] = {}
        self._warned = False

    async def close(self) -> None:
        await self.client.engine.close()
        self._replay.journal.close()

    async def work(self, shard: Shard, tally: Tally, on_item: Callable[[], None] = lambda: None) -> None:
        procedure = self._replay.study.procedure(shard.cell)

        async def solve(item: Item, problem: Problem) -> None:
            tally.counts[(await self.solve(procedure, problem, tally)).outcome(item.truth)] += 1
            tally.counts["items"] += 1
            on_item()

        await together(solve(*pair) for pair in self._replay.study.problems(shard))

    async def solve(self, procedure: Procedure, problem: Problem, tally: Tally) -> Reading:
        try:
            return await procedure.run(problem, partial(self._ask, problem.item_id, tally))
        except Exception as error:
            self.client.gate.stop(error if isinstance(error, UserError) else UserError(repr(error)))
            raise

    async def reply_to(self, request: Request, tally: Tally) -> Reply:
        """Of calls with one key, one is sent and the others wait for it."""
        while awaited := self._awaited.get(request.key):
            await awaited.wait()
        if reply := self._replay.stored(request.key):
            return reply
        self._awaited[request.key] = asyncio.Event()
        try:
            self._replay.journal.put(reply := await self.client.buy(request))
        except UserError as error:
            self.client.gate.stop(error)
            raise
        finally:
            self._awaited.pop(request.key).set()
        self._count(request, reply, tally)
        return reply

    async def _ask(
        self,
        owner: str,
        tally: Tally,
        messages: list[Message],
        sample: int = 0,
        temperature: float | None = None,
        item: str | None = None,
    ) -> Reply:
        return await self.reply_to(self._replay.requests.make(messages, sample, temperature, item or owner), tally)

    def _count(self, request: Request, reply: Reply, tally: Tally) -> None:
        counts = tally.counts
        counts["calls"] += 1
        counts["retries"] += reply.retries
        counts["prompt_tokens"] += reply.prompt_tokens or 0
        counts["completion_tokens"] += reply.completion_tokens or 0
        counts["uncounted"] += reply.completion_tokens is None and reply.finish_reason != "too_long"
        tally.cost += self.client.budget.cost_of(reply)
        if not self._warned and looks_cut(request.body["messages"], reply):
            self._warned = True
            note(f"warning: {self._replay.slug}: {CUT_PROMPT_WARNING}")
