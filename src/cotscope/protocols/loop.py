"""The one loop over chunks. Every chain protocol, the search and the solver run it.

    memory.start ─▶ ask(memory, next chunk) ─▶ vote ─▶ memory.update ─▶ … ─▶ answer

They differ in the memory, which is what a call sees of the work before it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from cotscope.protocols.chunks import Chunk, with_finish
from cotscope.protocols.problem import Call, Problem, Reading, together
from cotscope.replies import Ask, Message

UNSETTLED = "unsettled"
"""The failure of a chunk on which no value took the lead."""
# A chunk may be sampled this often, and this much more for each further vote of the lead.
_SAMPLES, _SAMPLES_A_VOTE = 4, 12


class Memory:
    """What a call sees of the work before it. This one holds only the state that the last chunk reported."""

    needs_replies = True
    """False where no chunk depends on the reply to an earlier one, so that all may be asked at once."""
    least_tries = 0
    """How often a chunk may be sampled under votes, however few those are."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        carry = problem.task.carried_between_chunks
        self._state = carry.start if carry else problem.item.start

    async def start(self, ask: Ask, chunks: Iterable[Chunk]) -> None:
        """Make whatever calls must come before the first chunk."""

    def context_for(self, chunk: Chunk) -> list[Message]:
        """The messages that come before a chunk's prompt."""
        return []

    def first_sample(self) -> int:
        return 0

    def state_for(self, chunk: Chunk) -> Any:
        return self._state

    async def update(self, ask: Ask, call: Call) -> Call:
        """Take in the call that solved a chunk. Gives the call that holds the chunk's result."""
        if not (call.reading.failure or call.chunk.final):
            self._state = self.problem.fold.resume(call.reading.value)
        return call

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
        self._has_finish = bool(self._problem.task.carried_between_chunks)
        self._votes = votes
        self._failed = False

    async def run(self, ask: Ask) -> Reading:
        """Solve every chunk, and give the last one's result."""
        await self.work_through(ask)
        return self._problem.results[-1].reading

    async def work_through(self, ask: Ask) -> None:
        await self.memory.start(ask, self._chunks)
        results = self._problem.results
        if self.memory.needs_replies:
            for chunk in self.remaining():
                results.append(await self.step(ask, chunk))
        else:
            results += await together(self.step(ask, chunk) for chunk in self._chunks)

    def remaining(self) -> Iterator[Chunk]:
        """Yields each chunk for `step` to solve. Stops after the first that gives no result."""
        for chunk in with_finish(self._chunks) if self._has_finish else self._chunks:
            yield chunk
            if self._failed:
                return

    async def step(self, ask: Ask, chunk: Chunk) -> Call:
        """Solve one chunk, and give the call that holds its result."""
        call = await self._problem.attempt(partial(self._solve, chunk), ask)
        self._failed = bool(call.reading.failure)
        return call

    async def _solve(self, chunk: Chunk, ask: Ask) -> Call:
        state = self.memory.state_for(chunk)
        if self._votes is None:
            call = await self._problem.solve(ask, state, chunk, self.memory.context_for(chunk))
        else:
            call = await self._vote(ask, state, chunk, self._votes)
        return await self.memory.update(ask, call)

    async def _vote(self, ask: Ask, state: Any, chunk: Chunk, votes: int) -> Call:
        """Sample until one value leads every other by `votes`, as in MAKER (arXiv 2511.09030).

        A reply that is cut off, unparsed or impossible is discarded. No more samples are asked at once than must be.
        """
        usable: list[Call] = []
        context = self.memory.context_for(chunk)
        asked, lead, most = 0, 0, max(most_samples(votes), self.memory.least_tries)
        first = self.memory.first_sample()
        while asked < most:
            wanted = min(votes - lead, most - asked)
            samples = range(first + asked, first + asked + wanted)
            asked += wanted
            calls = await together(self._problem.solve(ask, state, chunk, context, n) for n in samples)
            usable += [call for call in calls if not call.reading.failure]
            if usable:
                task = self._problem.task
                leader, lead = _leader(usable, task.is_same_answer if chunk.final else task.is_same_value)
            if lead >= votes:
                return leader
            if calls[-1].reading.failure == "too_long":
                break
        failure = UNSETTLED if usable else calls[-1].reading.failure
        return calls[-1]._replace(reading=Reading(failure=failure))


def most_samples(votes: int) -> int:
    return _SAMPLES + _SAMPLES_A_VOTE * (votes - 1)


def _leader(calls: list[Call], agree: Callable[[Any, Any], bool]) -> tuple[Call, int]:
    """The latest call with the commonest value, and by how many that value leads the next."""
    values = [call.reading.value for call in calls]

    def votes_for(value: Any) -> int:
        return sum(agree(other, value) for other in values)

    best = max(values, key=votes_for)
    second = max((votes_for(value) for value in values if not agree(value, best)), default=0)
    latest = next(call for call in reversed(calls) if call.reading.value == best)
    return latest, votes_for(best) - second
