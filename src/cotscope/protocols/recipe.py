"""A recipe: a chunk size, votes, a template and a layout. One function runs it, in a search and in production."""

from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

from cotscope.core.replies import Ask
from cotscope.protocols.problem import Chunk, Problem, Reading, Settled, together
from cotscope.protocols.protocol import Procedure
from cotscope.protocols.single import chain_of_thought
from cotscope.tasks import Fold

UNSETTLED = "unsettled"
# A chunk may be sampled this often, and this much more for each further vote of the lead.
_SAMPLES, _SAMPLES_A_VOTE = 4, 12


class Wording(NamedTuple):
    """`writes` is the text of a template that a model proposed, which no task knows by its name."""

    template: str | None
    layout: str
    writes: str | None = None

    def __str__(self) -> str:
        return f"{self.template or 'no'} template, {self.layout}"


class Recipe(NamedTuple):
    """With no `chunk_size`, it is one chain of thought that is never sampled again. `votes` is the lead that a value
    needs.
    """

    wording: Wording
    chunk_size: int | None = None
    votes: int = 1

    def __str__(self) -> str:
        chunks = f"{self.chunk_size} a call" if self.chunk_size else "one chain"
        return f"{chunks}{f', lead {self.votes}' * (self.votes > 1)}, {self.wording}"

    def procedure(self, length: int) -> Procedure:
        if self.chunk_size is None:
            return Procedure(chain_of_thought, 1)
        return Procedure(partial(_run, recipe=self), -(-length // self.chunk_size) * most_samples(self.votes))


def most_samples(votes: int) -> int:
    return _SAMPLES + _SAMPLES_A_VOTE * (votes - 1)


async def follow(
    problem: Problem, ask: Ask, elements: Iterable[Any], start: Any, chunk_size: int, votes: int
) -> AsyncIterator[Settled]:
    """Chunk after chunk, each from the state that the last one settled on. It ends after one that does not settle."""
    state = start
    for chunk in _chunks(elements, chunk_size):
        yield (settled := await settle(problem, ask, state, chunk, votes))
        if settled.reading.failure or chunk.final:
            return
        state = problem.fold.resume(settled.reading.value)


async def settle(problem: Problem, ask: Ask, state: Any, chunk: Chunk, votes: int) -> Settled:
    """Sample until one value leads every other by `votes`, as in MAKER (arXiv 2511.09030).

    A reply that is cut off, unparsed or impossible is discarded. No more samples are asked at once than must be.
    """
    values: list[Any] = []
    asked, lead, most = 0, 0, most_samples(votes)
    while asked < most:
        samples = range(asked, asked := min(most, asked + votes - lead))
        calls = await together([problem.solve(ask, state, chunk, sample=sample) for sample in samples])
        if values := values + [call.reading.value for call in calls if not call.reading.failure]:
            best = max(values, key=values.count)
            lead = values.count(best) - max((values.count(other) for other in values if other != best), default=0)
        if lead >= votes:
            call = next(call for call in reversed(calls) if not call.reading.failure and call.reading.value == best)
            return Settled(chunk, state, call.reading, call.reply)
        if calls[-1].reading.failure == "too_long":
            break
    return Settled(chunk, state, Reading(failure=UNSETTLED if values else calls[-1].reading.failure), calls[-1].reply)


def _chunks(elements: Iterable[Any], size: int) -> Iterator[Chunk]:
    """Of equal size but for the last, so that an appended element changes no earlier chunk."""
    stream = iter(elements)
    part = list(islice(stream, size))
    for number in count(1):
        if not part:
            return
        following = list(islice(stream, size))
        yield Chunk(part, number, (number - 1) * size, final=not following)
        part = following


async def _run(problem: Problem, ask: Ask, recipe: Recipe) -> Reading:
    if isinstance(problem.prompter.task, Fold) and recipe.chunk_size:
        chunks = follow(problem, ask, problem.whole.part, problem.start, recipe.chunk_size, recipe.votes)
        problem.settled += [settled async for settled in chunks]
    else:
        problem.settled.append(await settle(problem, ask, problem.start, problem.whole, recipe.votes))
    return problem.settled[-1].reading
