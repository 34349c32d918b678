"""Run protocols on stored replies alone."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from cotscope.errors import at, model_in_params, naming
from cotscope.kinds import kind_of
from cotscope.messages import Message
from cotscope.params.model import Price
from cotscope.protocols.problem import Problem, Reading
from cotscope.replies import NO_OPTIONS, Options, Reply
from cotscope.store import Store
from cotscope.store.keys import Request, Requests, revision_for
from cotscope.study.grid import Shard
from cotscope.study.study import Study
from cotscope.tasks import Task


class Missing(Exception):
    """The store has no reply to a call."""


class Replayed(NamedTuple):
    """One item as far as the stored replies take it. `found` are those replies, each with its item's id.

    `reading` is None where the protocol could not get to its end. `missing` are then the calls that it awaits, and
    `skipped` the keys that the study does without.
    """

    problem: Problem
    reading: Reading | None
    found: list[tuple[Reply, str]]
    missing: list[Request]
    skipped: list[str]


class Replay:
    """Runs a model's shards on its store. With `look`, the user's own weights are hashed anew if they are there."""

    def __init__(self, study: Study, slug: str, store: Store, look: bool = True) -> None:
        self.study = study
        self.slug = slug
        self.store = store
        self.model = study.params.models[slug]
        with at("params.yaml"), naming(**model_in_params(slug)):
            self.revision = revision_for(self.model, study.layout.root, store.record.about, look)
        self.requests = Requests(self.model, self.revision)
        self._prices: dict[str, Price] = {}

    def price_for(self, task: Task[Any]) -> Price | None:
        """The model's price in params, as this task's bills are counted."""
        if self.model.price and task.name not in self._prices:
            self._prices[task.name] = kind_of(task).price(self.model.price, self.store.replies())
        return self._prices.get(task.name)

    async def run(self, shard: Shard) -> AsyncIterator[Replayed]:
        protocol = self.study.procedure(shard.cell).run
        for problem in self.study.problems(shard):
            replayed = Replayed(problem, None, [], [], [])
            with suppress(Missing):
                replayed = replayed._replace(reading=await protocol(problem, partial(self._ask, replayed)))
            yield replayed

    async def items(self, shard: Shard) -> list[Replayed]:
        return [replayed async for replayed in self.run(shard)]

    async def unfinished(self, shards: list[Shard]) -> dict[Shard, Request]:
        """The shards that lack a reply, each with the first call that it lacks."""
        lacking = {}
        for shard in shards:
            async for replayed in self.run(shard):
                if replayed.missing:
                    lacking[shard] = replayed.missing[0]
                    break
        return lacking

    async def _ask(
        self, replayed: Replayed, messages: list[Message], sample: int = 0, options: Options = NO_OPTIONS
    ) -> Reply:
        owner = options.owner or replayed.problem.item.id
        request = self.requests.make(messages, sample, owner, options)
        reply = self.store.get(request.key)
        if reply is None:
            if request.key in self.store.skipped:
                replayed.skipped.append(request.key)
            else:
                replayed.missing.append(request)
            raise Missing
        replayed.found.append((reply, owner))
        return reply
