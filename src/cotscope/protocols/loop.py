"""The one loop over chunks. Every chain protocol, the search and the solver run it.

    memory.start ─▶ ask(memory, next chunk) ─▶ vote ─▶ memory.update ─▶ … ─▶ answer

They differ in the memory, which is what a call sees of the work before it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from cotscope.messages import Message
from cotscope.protocols.chunks import Chunk, with_finish
from cotscope.protocols.problem import Call, Problem, Reading, together
from cotscope.replies import Ask

UNSETTLED = "unsettled"
"""The failure of a chunk on which no value took the lead."""
NOT_ASKED = "not_asked"
"""The failure of an element that the chain never came to."""
# A chunk may be sampled this often, and this much more for each further vote of the lead.
_SAMPLES, _SAMPLES_A_VOTE = 4, 12


class Memory:
    """What a call sees of the work before it. This one holds only the state that the last chunk reported."""

    needs_replies = True
    """False where no chunk depends on the reply to an earlier one, so that all may be asked at once."""
    least_tries = 0
    """How often a chunk may be sampled under votes, however few those are."""
    outlasts_rejection = False
    """Whether a solver goes on with the other chunks when the server keeps rejecting one request."""
    has_finish = False
    """Whether the answer comes from `finish`, and is not the last chunk's result."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        carry = problem.task.carried_between_chunks
        self._state = carry.start if carry else problem.item.start
        self.failures: dict[int, str] = {}
        """By their place in the input, the elements that failed, where the others still have their answers."""

    async def start(self, ask: Ask, chunks: Iterable[Chunk]) -> None:
        """Make whatever calls must come before the first chunk."""

    def context_for(self, chunk: Chunk) -> list[Message]:
        """The messages that come before a chunk's prompt."""
        return []

    def first_sample(self) -> int:
        return 0

    def state_for(self, chunk: Chunk) -> Any:
        return self._state

    async def solve(self, ask: Ask, chunk: Chunk, votes: int | None) -> Call:
        """Ask for a chunk: once, or with `votes` until one value leads by that many."""
        state = self.state_for(chunk)
        if votes is None:
            return await self.problem.solve(ask, state, chunk, self.context_for(chunk))
        return await self.vote(ask, state, chunk, votes)

    async def vote(self, ask: Ask, state: Any, chunk: Chunk, votes: int) -> Call:
        """Sample until one value leads every other by `votes`, as in MAKER (arXiv 2511.09030).

        A reply that is cut off, unparsed or impossible is discarded. No more samples are asked at once than must be.
        """
        usable: list[Call] = []
        context = self.context_for(chunk)
        asked, lead, most = 0, 0, max(most_samples(votes), self.least_tries)
        first = self.first_sample()
        while asked < most:
            wanted = min(votes - lead, most - asked)
            samples = range(first + asked, first + asked + wanted)
            asked += wanted
            calls = await together(self.problem.solve(ask, state, chunk, context, n) for n in samples)
            usable += [call for call in calls if not call.reading.failure]
            if usable:
                task = self.problem.task
                agree = task.is_same_answer if chunk.final else task.is_same_value
                leader, lead = leader_of([call.reading.value for call in usable], agree)
            if lead >= votes:
                return next(call for call in reversed(usable) if call.reading.value == leader)
            if calls[-1].reading.failure == "too_long":
                break
        failure = UNSETTLED if usable else calls[-1].reading.failure
        return calls[-1]._replace(reading=Reading(failure=failure))

    async def update(self, ask: Ask, call: Call) -> Call:
        """Take in the call that solved a chunk. Gives the call that holds the chunk's result."""
        if not (call.reading.failure or call.chunk.final):
            self._state = self.problem.fold.resume(call.reading.value)
        return call

    def take(self, call: Call) -> None:
        """Take in a chunk's result. Chunks come here in their order, even if they were asked at once."""

    def ends_with(self, call: Call) -> bool:
        """Whether no further chunk is to be asked."""
        return bool(call.reading.failure)

    async def finish(self, ask: Ask, last: Call) -> Call:
        """The call that holds the answer, once every chunk has been taken in."""
        return last

    def as_kept(self, call: Call) -> Any:
        """A chunk's result as a solver keeps it among its states."""
        return call.reading.value

    def answer_despite_failure(self) -> Any:
        return None

    def steps_done(self, call: Call) -> int:
        """How far the chain has got with this call."""
        return call.chunk.offset + len(call.chunk.part)

    def answer(self, last: Any) -> Any:
        """What a solver hands back, given the result of the last chunk."""
        return last

    def place_of(self, call: Call) -> str:
        """A call's chunk, as a message names it."""
        chunk = call.chunk
        if chunk.is_finish:
            return "the finishing call"
        return f"chunk {chunk.number:,} (elements {chunk.offset + 1:,} to {self.steps_done(call):,})"

    def reason_for(self, call: Call) -> str | None:
        """Why a call failed, where this memory knows more than the kind of failure."""
        if call.reading.failure == "unparsed" and call.role == "carry":
            return "no reply had a whole state that could be read, with all that the one before it held"
        return None


class Chain:
    """One input on its way through its chunks.

    With `votes`, a chunk is sampled until one value leads by that many. Without, its first reply stands.
    """

    def __init__(self, memory: Memory, chunks: Iterable[Chunk], votes: int | None = None) -> None:
        self.memory = memory
        self._problem = memory.problem
        self._chunks = chunks
        self._has_carry = bool(self._problem.task.carried_between_chunks)
        self._votes = votes
        self.has_ended = False
        """Whether a chunk has failed, so that no further one is asked."""

    async def run(self, ask: Ask) -> Reading:
        """Solve every chunk, and give the answer."""
        await self.work_through(ask)
        results = self._problem.results
        if not self.memory.has_finish:
            return results[-1].reading
        if self.has_ended:
            return Reading(failure=next(call.reading.failure for call in results if call.reading.failure))
        return (await self.memory.finish(ask, results[-1])).reading

    async def work_through(self, ask: Ask) -> None:
        await self.memory.start(ask, self._chunks)
        results = self._problem.results
        if self.memory.needs_replies:
            for chunk in self.remaining():
                results.append(await self.step(ask, chunk))
                self.take(results[-1])
        else:
            results += await together(self.step(ask, chunk) for chunk in self._chunks)
            for call in results:
                self.take(call)

    def remaining(self) -> Iterator[Chunk]:
        """Yields each chunk for `step` to solve. Stops after the first that gives no result."""
        for chunk in with_finish(self._chunks) if self._has_carry else self._chunks:
            yield chunk
            if self.has_ended:
                return

    async def step(self, ask: Ask, chunk: Chunk) -> Call:
        """Solve one chunk, and give the call that holds its result."""
        return await self._problem.attempt(partial(self._solve, chunk), ask)

    def take(self, call: Call) -> None:
        """Take in what `step` gave, in the order of the chunks."""
        self.memory.take(call)
        self.has_ended |= self.memory.ends_with(call)

    async def _solve(self, chunk: Chunk, ask: Ask) -> Call:
        return await self.memory.update(ask, await self.memory.solve(ask, chunk, self._votes))


def most_samples(votes: int) -> int:
    return _SAMPLES + _SAMPLES_A_VOTE * (votes - 1)


def leader_of(values: list[Any], agree: Callable[[Any, Any], bool]) -> tuple[Any, int]:
    """The commonest value, and by how many it leads the next."""

    def votes_for(value: Any) -> int:
        return sum(agree(other, value) for other in values)

    best = max(values, key=votes_for)
    second = max((votes_for(value) for value in values if not agree(value, best)), default=0)
    return best, votes_for(best) - second
