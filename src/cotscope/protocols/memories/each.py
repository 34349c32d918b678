"""One result for each element. No call depends on another, and code keeps the state.

An element whose result is in doubt is asked again in a smaller call, and at last alone. One that never settles is a
failure that names it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import NOT_ASKED, UNSETTLED, Memory, leader_of, most_samples
from cotscope.protocols.problem import Call, Problem, Reading, together
from cotscope.replies import Ask, Reply
from cotscope.tasks.carry import Finishing
from cotscope.tasks.each.combining import NoTotal
from cotscope.tasks.each.lines import Doubt
from cotscope.tasks.each.task import EachTask

TRIES_ALONE = 4
# Elements in doubt go into calls that are this many times smaller than the one that left them so.
_SMALLER = 4
# Rows are no longer asked if this many fail before any has settled.
_HOPELESS = 5
_SHOWN_CHARACTERS = 60


class ByElement(Memory):
    """Settles every element of a chunk. The chunk's value is the list of its results, with a `Doubt` for a failure."""

    needs_replies = False
    has_finish = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._task = cast(EachTask, problem.task)

    async def solve(self, ask: Ask, chunk: Chunk, votes: int | None) -> Call:
        """With votes, only the elements on which no result leads yet are asked again."""
        chunk, lead = chunk._replace(final=False), votes or 1
        calls: list[Call] = []
        samples: list[list[Any]] = [[] for _ in chunk.part]
        results: list[Any] = [Doubt(UNSETTLED)] * len(chunk.part)
        undecided = list(range(len(chunk.part)))
        for sample in range(most_samples(lead) if lead > 1 else 1):
            found = await self._settle(ask, _only(chunk, undecided), sample, calls)
            for index, result in zip(undecided, found, strict=True):
                samples[index].append(result)
                results[index] = self._decided(samples[index], lead)
            undecided = [index for index in undecided if results[index] == Doubt(UNSETTLED)]
            if not undecided:
                break
        failure = next((one.failure for one in results if isinstance(one, Doubt)), None)
        return calls[0]._replace(reading=Reading(results, failure), chunk=chunk)

    async def update(self, ask: Ask, call: Call) -> Call:
        return call

    def as_kept(self, call: Call) -> Any:
        if call.chunk.is_finish:
            return call.reading.value
        return [None if isinstance(one, Doubt) else one for one in call.reading.value]

    def place_of(self, call: Call) -> str:
        if call.chunk.is_finish:
            return "the finishing call" if call.messages else "the answer"
        index = next(index for index, one in enumerate(call.reading.value) if isinstance(one, Doubt))
        element = call.chunk.part[index][:_SHOWN_CHARACTERS]
        return f"element {self._place_in_input(call.chunk.offset + index) + 1:,} ({element!r})"

    def _place_in_input(self, index: int) -> int:
        return index

    def _decided(self, samples: list[Any], lead: int) -> Any:
        if lead == 1 or isinstance(samples[-1], Doubt):
            return samples[-1]
        leader, ahead = leader_of(samples, self._task.is_same_value)
        return leader if ahead >= lead else Doubt(UNSETTLED)

    async def _settle(self, ask: Ask, chunk: Chunk, sample: int, calls: list[Call]) -> list[Any]:
        """One sample of every element of a chunk. Its calls are added to `calls`."""
        if len(chunk.part) == 1:
            calls.append(call := await self.problem.attempt(partial(self._alone, chunk, sample), ask))
            return [Doubt(call.reading.failure)] if call.reading.failure else call.reading.value
        calls.append(call := await self.problem.solve(ask, None, chunk, sample=sample))
        results = list(call.reading.value)
        doubtful = [index for index, one in enumerate(results) if isinstance(one, Doubt)]
        size = max(1, len(chunk.part) // _SMALLER)
        groups = [doubtful[start : start + size] for start in range(0, len(doubtful), size)]
        again = await together(self._settle(ask, _only(chunk, group), sample, calls) for group in groups)
        for index, result in zip(doubtful, (result for found in again for result in found), strict=True):
            results[index] = result
        return results

    async def _alone(self, chunk: Chunk, sample: int, ask: Ask) -> Call:
        for attempt in range(TRIES_ALONE):
            call = await self.problem.solve(ask, None, chunk, sample=sample * TRIES_ALONE + attempt)
            (result,) = call.reading.value
            if not isinstance(result, Doubt):
                return call
            if result.failure == "too_long":
                break
        return call._replace(reading=Reading(failure=result.failure))


class Combined(ByElement):
    """Code combines the results, in the order of the input."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._total = self._task.total_from(problem.item.start)
        self._why_no_total: str | None = None

    def take(self, call: Call) -> None:
        if not call.reading.failure:
            self._total.add(call.reading.value)

    async def finish(self, ask: Ask, last: Call) -> Call:
        chunk = Chunk(Finishing(), last.chunk.number + 1, self.steps_done(last))
        try:
            total = self._total.value()
        except NoTotal as error:
            self._why_no_total = str(error)
            return _by_code(Reading(failure="wrong"), chunk)
        if self._task.each.finish:
            return await self.problem.attempt(partial(self.vote, state=total, chunk=chunk, votes=1), ask)
        return _by_code(Reading(self._task.answer_from(total)), chunk)

    def reason_for(self, call: Call) -> str | None:
        return self._why_no_total


class KeptByTheModel(Combined):
    """The control: the same form and examples, but the model writes the state after each result, and hands it on."""

    needs_replies = True

    async def solve(self, ask: Ask, chunk: Chunk, votes: int | None) -> Call:
        return await self.problem.solve(ask, self._total.state, chunk._replace(final=False))

    def take(self, call: Call) -> None:
        if not call.reading.failure:
            self._total.state = call.reading.value


class RowByRow(ByElement):
    """Each element's result is an answer of its own, so one that fails takes no other with it.

    `order` gives the place in the input of each element that is asked.
    """

    outlasts_rejection = True

    def __init__(self, problem: Problem, order: Sequence[int]) -> None:
        super().__init__(problem)
        self._order = order
        self._answers: list[Any] = [None] * len(order)
        self._taken = 0

    def take(self, call: Call) -> None:
        for place, result in zip(
            self._order[call.chunk.offset : self.steps_done(call)], call.reading.value, strict=True
        ):
            if isinstance(result, Doubt):
                self.failures[place] = result.failure
            else:
                self._answers[place] = result
        self._taken = self.steps_done(call)

    def ends_with(self, call: Call) -> bool:
        return len(self.failures) == self._taken >= _HOPELESS

    async def finish(self, ask: Ask, last: Call) -> Call:
        return _by_code(Reading(self._answers), Chunk(Finishing(), last.chunk.number + 1, self._taken))

    def answer_despite_failure(self) -> Any:
        self.failures |= dict.fromkeys(self._order[self._taken :], NOT_ASKED)
        return self._answers

    def _place_in_input(self, index: int) -> int:
        return self._order[index]


def _only(chunk: Chunk, indices: Sequence[int]) -> Chunk:
    return chunk._replace(part=[chunk.part[index] for index in indices])


def _by_code(reading: Reading, chunk: Chunk) -> Call:
    """A result that no model was asked for."""
    return Call("combine", [], Reply(), reading, None, chunk)
