"""One item as a protocol sees it: prompts to send, and a way to read replies. It holds no truth."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple, TypeVar

from cotscope.core.replies import NO_OPTIONS, Ask, Message, Options, Reply, user
from cotscope.core.values import Kind
from cotscope.tasks.base import Fold
from cotscope.tasks.prompts.prompter import Prompter

T = TypeVar("T")
# A reply ends with its result, which gets as many tokens as this many elements.
_ELEMENTS_FOR_THE_RESULT = 2


class Reading(NamedTuple):
    """What σ_φ read from a reply. `failure` is the outcome that ends the chain, if one does."""

    value: Any = None
    failure: str | None = None

    def outcome(self, truth: Any) -> str:
        return self.failure or ("correct" if self.value == truth else "wrong")


class Chunk(NamedTuple):
    """The whole input, or a run of a fold's elements that begins after `offset` others."""

    part: Any
    number: int = 1
    offset: int = 0
    final: bool = True


class Call(NamedTuple):
    role: str
    messages: list[Message]
    reply: Reply
    reading: Reading
    state: Any
    chunk: Chunk


class Settled(NamedTuple):
    """What a recipe made of one chunk, from this state. `reply` is the last that it rests on."""

    chunk: Chunk
    state: Any
    reading: Reading
    reply: Reply


class Round(NamedTuple):
    """One round of a tree search."""

    candidates: list[str]
    votes: list[int]
    kept: int


@dataclass
class Problem:
    prompter: Prompter
    item_id: str
    input: Any
    partner: Callable[[], "Problem"] | None = None
    """The item whose history `foreign-N` borrows."""
    tokens_per_element: float | None = None
    """Limits a reply by the size of its chunk, besides the model's own limit."""
    calls: list[Call] = field(default_factory=list)
    search: list[Round] = field(default_factory=list)
    settled: list[Settled] = field(default_factory=list)

    @property
    def fold(self) -> Fold[Any, Any]:
        if not isinstance(self.prompter.task, Fold):
            raise TypeError(f"{self.prompter.task.name} is not a fold")
        return self.prompter.task

    @property
    def start(self) -> Any:
        return task.start_of(self.input) if isinstance(task := self.prompter.task, Fold) else None

    @property
    def whole(self) -> Chunk:
        task = self.prompter.task
        return Chunk(task.elements(self.input) if isinstance(task, Fold) else self.input)

    def chunks(self, count: int) -> list[Chunk]:
        """Contiguous, with sizes that differ by at most 1, the longer first."""
        elements = self.whole.part
        size, longer = divmod(len(elements), count)
        cuts = [index * size + min(index, longer) for index in range(count + 1)]
        return [Chunk(elements[cuts[i] : cuts[i + 1]], i + 1, cuts[i], i + 1 == count) for i in range(count)]

    async def solve(self, ask: Ask, state: Any, chunk: Chunk, context: Sequence[Message] = (), sample: int = 0) -> Call:
        """Ask for a chunk to be worked through, after the turns of `context`."""
        messages = [*self.prompter.opening(), *context, user(self.prompter.solve(state, chunk.part, chunk.final))]
        reply = await ask(messages, sample, options=self._options(chunk))
        return self.note("sample" if sample else "solve", messages, reply, state, chunk)

    async def prompt(
        self, ask: Ask, name: str, sample: int = 0, about: Call | None = None, kind: Kind = None, **values: Any
    ) -> Call:
        """Ask one of the other prompts, about the whole input or about the chunk of an earlier call."""
        state, chunk = (about.state, about.chunk) if about else (self.start, self.whole)
        messages = self.prompter.single(name, state, chunk.part, chunk.final, **values)
        reply = await ask(messages, sample, options=self._options(chunk))
        return self.note(name, messages, reply, state, chunk, kind)

    def _options(self, chunk: Chunk) -> Options:
        if self.tokens_per_element is None:
            return NO_OPTIONS
        elements = self.prompter.task.length(chunk.part)
        return Options(max_tokens=ceil(self.tokens_per_element * (elements + _ELEMENTS_FOR_THE_RESULT)))

    def note(
        self, role: str, messages: list[Message], reply: Reply, state: Any, chunk: Chunk, kind: Kind = None
    ) -> Call:
        call = Call(role, messages, reply, self._read(reply, chunk, kind), state, chunk)
        self.calls.append(call)
        return call

    def _read(self, reply: Reply, chunk: Chunk, kind: Kind) -> Reading:
        if failure := reply.failure:
            return Reading(failure=failure)
        task = self.prompter.task
        reports_state = isinstance(task, Fold) and not (chunk.final or task.carries_answer)
        value = task.result_in(reply.text, kind or (self.fold.state_kind if reports_state else task.kind))
        if value is None:
            return Reading(failure="unparsed")
        if kind:
            return Reading(value)
        value = task.normal(value)
        carried = isinstance(task, Fold) and (task.carries_answer or reports_state)
        return Reading(value, "wrong" if carried and not self.fold.possible(value) else None)


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Await calls side by side. All of them end before any fault is raised, so that no reply is dropped."""
    if len(calls := list(calls)) == 1:
        return [await calls[0]]
    done = []
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        done.append(result)
    return done


def numbered(texts: Iterable[str]) -> str:
    return "\n\n".join(f"Candidate {number}:\n{text}" for number, text in enumerate(texts, 1))
