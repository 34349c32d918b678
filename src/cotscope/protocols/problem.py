"""One item as a protocol works on it: prompts to send, a way to read replies, and the calls made so far."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple, TypeVar, cast

from cotscope.messages import Message, estimate_prompt_tokens, estimate_tokens, user
from cotscope.parsing.values import Kind
from cotscope.protocols.chunks import Chunk
from cotscope.replies import Ask, Options, Reading, Reply, adjusted, is_cut_to_the_context
from cotscope.scores import TreeRound
from cotscope.tasks import Fold, Item, Task
from cotscope.tasks.prompts.prompter import Prompter

__all__ = ["Call", "Problem", "Reading", "numbered", "together"]

T = TypeVar("T")
# A reply ends with its result, which gets as many tokens as this many elements.
_ELEMENTS_FOR_THE_RESULT = 2
# More than any vote takes, so that no two attempts share a sample.
_SAMPLES_AN_ATTEMPT = 100_000


class Call(NamedTuple):
    """One request about a chunk, with its reply. `state` is the one that the chunk started from."""

    role: str
    messages: list[Message]
    reply: Reply
    reading: Reading
    state: Any
    chunk: Chunk


@dataclass
class Problem:
    """An item with the prompts for it. Only the controls and the probes look at the item's true states."""

    prompter: Prompter
    item: Item
    partner: Callable[[], "Problem"] | None = None
    """The item whose history `foreign-N` borrows."""
    tokens_per_element: float | None = None
    """Limits a reply by the size of its chunk, besides the model's own limit."""
    dealt: Callable[[int], Sequence[Item]] | None = None
    """The rows that go into a call with it, when a call takes this many."""
    shared_by: int = 1
    """How many items its calls serve, and so share their price."""
    calls: list[Call] = field(default_factory=list)
    results: list[Call] = field(default_factory=list)
    """For each chunk of a chain, the call that its result rests on."""
    rounds: list[TreeRound] = field(default_factory=list)
    memory: object = None
    """What its calls saw of each other, where grading needs that."""
    upkeep: Callable[[], Reply] | None = None
    """What running it in earnest costs besides its own calls, as the turns of a conversation do."""
    began: float | None = None
    """The time, where it is solved in production. A failure that rests on older replies alone is then tried anew."""

    def __post_init__(self) -> None:
        self.prompter = self.prompter.for_item(self.item)

    @property
    def task(self) -> Task[Any]:
        return self.prompter.task

    @property
    def fold(self) -> Fold[Any, Any]:
        """The task, for a caller which knows that it has states."""
        return cast(Fold[Any, Any], self.task)

    @property
    def whole(self) -> Chunk:
        return Chunk(self.task.in_working_order(self.item.input))

    @property
    def cuts(self) -> set[int]:
        """How many elements come before each cut that its calls have made in the input."""
        return {call.chunk.offset + self.task.length(call.chunk.part) for call in self.calls if not call.chunk.final}

    @property
    def bills(self) -> list[Reply]:
        """What it would cost to run in earnest: its replies, and its upkeep."""
        replies = [call.reply for call in self.calls]
        return [*replies, self.upkeep()] if self.upkeep else replies

    @property
    def reasoning_tokens(self) -> int:
        return sum(call.reply.thought_tokens for call in self.calls)

    @property
    def tokens(self) -> int:
        """The prompt and reply tokens of all its bills. They are estimated where the server gave no count."""
        prompts = sum(call.reply.prompt_tokens or estimate_prompt_tokens(call.messages) for call in self.calls)
        replies = sum(
            call.reply.completion_tokens or estimate_tokens(call.reply.reasoning + call.reply.text)
            for call in self.calls
        )
        return prompts + replies + ((self.upkeep and self.upkeep().prompt_tokens) or 0)

    def outcome(self, reading: Reading) -> str:
        return reading.outcome(self.item.truth, self.task.counts_as_right)

    def messages_for(self, state: Any, chunk: Chunk, context: Sequence[Message] = ()) -> list[Message]:
        messages = [*self.prompter.opening(), *context, user(self.prompter.solve(state, chunk.part, chunk.final))]
        return self.task.as_sent(messages, chunk.part, chunk.final, self.item)

    async def solve(self, ask: Ask, state: Any, chunk: Chunk, context: Sequence[Message] = (), sample: int = 0) -> Call:
        """Ask for a chunk to be worked through, after the turns of `context`."""
        messages = self.messages_for(state, chunk, context)
        reply = await self._ask(ask, messages, sample, chunk)
        role = self.task.role_of_call(chunk.part, chunk.final) or ("sample" if sample else "solve")
        return self.note(role, messages, reply, state, chunk)

    async def attempt(self, make: Callable[[Ask], Awaitable[Call]], ask: Ask) -> Call:
        """The call that `make` gives.

        In production, stored bad replies must not block a good one. So it goes on to further samples until `make`
        succeeds, or fails on a reply that has just been bought.
        """
        if self.began is None:
            return await make(ask)
        first_sample, times = 0, list[float]()

        async def timed(*arguments: Any, **options: Any) -> Reply:
            reply = await ask(*arguments, **options)
            times.append(reply.time)
            return reply

        while True:
            call = await make(adjusted(timed, first_sample))
            is_fresh = max(times, default=self.began) >= self.began
            if is_fresh or call.reading.value is not None or not call.reading.failure:
                return call
            first_sample += _SAMPLES_AN_ATTEMPT

    async def prompt(
        self, ask: Ask, name: str, sample: int = 0, about: Call | None = None, kind: Kind = None, **values: Any
    ) -> Call:
        """Ask one of the other prompts, about the whole input or about the chunk of an earlier call."""
        state, chunk = (about.state, about.chunk) if about else (self.item.start, self.whole)
        messages = [*self.prompter.system, user(self.prompter.render(name, state, chunk.part, chunk.final, **values))]
        reply = await self._ask(ask, messages, sample, chunk)
        return self.note(name, messages, reply, state, chunk, kind)

    def note(
        self, role: str, messages: list[Message], reply: Reply, state: Any, chunk: Chunk, kind: Kind = None
    ) -> Call:
        """Read a reply and keep its call. A `kind` asks for a value of that type in place of the chunk's result."""
        call = Call(role, messages, reply, self._read(reply, state, chunk, kind), state, chunk)
        self.calls.append(call)
        return call

    async def _ask(self, ask: Ask, messages: list[Message], sample: int, chunk: Chunk) -> Reply:
        """Where all items are one instance, they are sampled: greedy replies would be copies of each other."""
        reply = await ask(messages, sample + 1 if self.task.has_one_instance else sample, options=self._options(chunk))
        if self.began and is_cut_to_the_context(messages, reply):
            # A study reports this. In production, nobody would know that the answer is to a part of the input.
            return reply._replace(finish_reason="too_long")
        return reply

    def _options(self, chunk: Chunk) -> Options:
        limit = None
        if self.tokens_per_element and not chunk.is_finish:
            limit = ceil(self.tokens_per_element * (self.task.length(chunk.part) + _ELEMENTS_FOR_THE_RESULT))
        return Options(max_tokens=limit, request=self.task.request_fields_for(chunk.final))

    def _read(self, reply: Reply, state: Any, chunk: Chunk, kind: Kind) -> Reading:
        if reply.failure or not kind:
            return self.task.reading_of(reply, state, chunk.part, chunk.final)
        value = self.task.result_in(reply.text, kind)
        return Reading(failure="unparsed") if value is None else Reading(value)


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Await calls side by side. All of them end before any fault is raised, so that no reply is dropped."""
    calls = list(calls)
    if len(calls) == 1:
        return [await calls[0]]
    done = []
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        done.append(result)
    return done


def numbered(texts: Iterable[str]) -> str:
    return "\n\n".join(f"Candidate {number}:\n{text}" for number, text in enumerate(texts, 1))
