"""Run protocols on stored replies alone."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from cotscope.errors import at
from cotscope.models.embedded.weights import identify
from cotscope.models.requests import Request, Requests
from cotscope.models.store import Journal, Store
from cotscope.protocols.problem import Problem, Reading
from cotscope.replies import Message, Reply
from cotscope.study.design import Shard, Study
from cotscope.tasks.items import Item


class Missing(Exception):
    """The store has no reply to a call."""


class Replayed(NamedTuple):
    """`reading` is None where the protocol could not get to its end; `missing` are then the calls that it awaits."""

    item: Item
    problem: Problem
    reading: Reading | None
    found: list[tuple[Reply, str]]
    missing: list[Request]


class Replay:
    """With `look`, a user's GGUF file is hashed anew if it is there.

    An overflow stored before the time `retry_too_long` counts as a miss.
    """

    def __init__(self, study: Study, slug: str, store: Store, look: bool = True, retry_too_long: float = 0.0) -> None:
        self.study = study
        self.slug = slug
        self.store = store
        self.model = study.params.models[slug]
        self.retry_too_long = retry_too_long
        with at("params.yaml"):
            self.weights = identify(slug, self.model, study.layout.root, store.record.about.get("weights"), look)
        self.requests = Requests(self.model, self.weights)

    @property
    def journal(self) -> Journal:
        if self.store.journal is None:
            raise TypeError("this store is the record alone")
        return self.store.journal

    def stored(self, key: str) -> Reply | None:
        reply = self.store.get(key)
        return None if reply and reply.finish_reason == "too_long" and reply.time < self.retry_too_long else reply

    async def run(self, shard: Shard) -> AsyncIterator[Replayed]:
        protocol = self.study.procedure(shard.cell).run
        for item, problem in self.study.problems(shard):
            replayed = Replayed(item, problem, None, [], [])
            with suppress(Missing):
                replayed = replayed._replace(reading=await protocol(problem, partial(self._ask, replayed)))
            yield replayed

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
        self,
        replayed: Replayed,
        messages: list[Message],
        sample: int = 0,
        temperature: float | None = None,
        item: str | None = None,
    ) -> Reply:
        request = self.requests.make(messages, sample, temperature, item or replayed.item.id)
        if (reply := self.stored(request.key)) is None:
            replayed.missing.append(request)
            raise Missing
        replayed.found.append((reply, item or replayed.item.id))
        return reply
