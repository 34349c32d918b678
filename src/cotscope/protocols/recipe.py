"""A recipe: a chunk size, votes, a template and a layout. The same code runs it in a search and in production."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

from cotscope.core.replies import Ask
from cotscope.protocols.problem import Chunk, Problem, Reading, Settled, together
from cotscope.protocols.protocol import Procedure
from cotscope.protocols.single import chain_of_thought
from cotscope.tasks import Fold, Task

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
        return Procedure(
            partial(_run, chunk_size=self.chunk_size, votes=self.votes),
            -(-length // self.chunk_size) * most_samples(self.votes),
        )


def most_samples(votes: int) -> int:
    return _SAMPLES + _SAMPLES_A_VOTE * (votes - 1)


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


def chunks_of(elements: Iterable[Any], size: int) -> Iterator[Chunk]:
    """Of equal size but for the last, so that an appended element changes no earlier chunk."""
    stream = iter(elements)
    part = list(islice(stream, size))
    for number in count(1):
        if not part:
            return
        following = list(islice(stream, size))
        yield Chunk(part, number, (number - 1) * size, final=not following)
        part = following


class Course:
    """One input under a recipe: each chunk starts from the state that the last one settled on."""

    def __init__(self, task: Task[Any], given: Iterable[Any], start: Any, chunk_size: int) -> None:
        self._task, self._state, self._ended = task, start, False
        self._chunks = chunks_of(given, chunk_size) if isinstance(task, Fold) else iter([Chunk(given)])

    def __iter__(self) -> Iterator[tuple[Any, Chunk]]:
        """`go_on_from` must follow each. It ends after a chunk that does not settle."""
        while not self._ended and (chunk := next(self._chunks, None)):
            yield self._state, chunk

    def go_on_from(self, settled: Settled) -> None:
        self._ended = bool(settled.reading.failure) or settled.chunk.final
        if not self._ended and isinstance(self._task, Fold):
            self._state = self._task.resume(settled.reading.value)


async def _run(problem: Problem, ask: Ask, chunk_size: int, votes: int) -> Reading:
    for state, chunk in (course := Course(problem.prompter.task, problem.whole.part, problem.start, chunk_size)):
        problem.settled.append(await settle(problem, ask, state, chunk, votes))
        course.go_on_from(problem.settled[-1])
    return problem.settled[-1].reading
