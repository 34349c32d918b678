"""One input on its way through the loop, in production."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Generator
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from cotscope.kinds import kind_of
from cotscope.models.faults import GaveUp
from cotscope.parsing.values import coerce, from_json, to_json
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import NOT_ASKED, UNSETTLED
from cotscope.protocols.problem import Call, Problem
from cotscope.replies import Ask, Reply
from cotscope.session import Session
from cotscope.solver.reach import Reach
from cotscope.solver.solution import DiskList, Progress, Solution
from cotscope.tasks import Item, Task
from cotscope.tasks.loading.streams import checked_fields, checked_input, checked_start
from cotscope.tasks.prompts.prompter import Prompter

FAILURES = {
    UNSETTLED: "no result took the lead",
    "unparsed": "no reply had a result that could be read",
    "truncated": "the replies were cut off",
    "wrong": "the results were states that cannot exist",
    "refused": "the model refused",
    "too_long": "the prompt overflows the context",
    NOT_ASKED: "not asked, since the first rows all failed at once",
}
# Chunks that need no earlier reply are kept open this many times as often as calls may be in flight. They are taken in
# order, so one slow reply would otherwise leave the server idle.
_AHEAD = 4


class Cancellable(Protocol):
    """A future, of a thread or of an event loop."""

    def cancel(self) -> bool: ...


F = TypeVar("F", bound=Cancellable)
Work = Callable[[Session], Awaitable[Call]]


class HowToSolve(NamedTuple):
    """A recipe as the solver runs it. Without a `reach`, it takes inputs of any length."""

    prompter: Prompter
    chunk_size: int
    votes: int
    reach: Reach | None


class Solving:
    """One input. With `on_disk`, each chunk's result is kept there, so that any length fits."""

    def __init__(
        self,
        recipe: HowToSolve,
        session: Session,
        elements: Any,
        start: Any,
        fields: Any,
        on_disk: bool,
        progress: Callable[[Progress], object] | None,
    ) -> None:
        task = recipe.prompter.task
        given = checked_input(task, elements)
        self._failure: str | None = None
        if recipe.reach:
            given, self._failure = recipe.reach.admit(given)
        self.given = given
        item = Item("", given, None, checked_start(task, given, start), fields=checked_fields(task, fields))
        self._problem = Problem(recipe.prompter, item, began=time.time())
        self._chain = kind_of(task).chain(self._problem, given, recipe.chunk_size, recipe.votes)
        self._memory = self._chain.memory
        self._token_limit = session.model.token_limit
        self._most_open = 1 if self._memory.needs_replies else _AHEAD * session.limits.concurrency
        self._progress = progress
        self._last: Call | None = None
        self._has_a_result = False
        self._calls = 0
        self._cost: float | None = 0.0
        self._states = DiskList(partial(_state_in, task), on_disk=on_disk)
        self._replies = DiskList(on_disk=on_disk)

    def steps(self, submit: Callable[[Work], F]) -> Generator[F, None, None]:
        """Yields a future for each chunk, in order. The caller hands its result to `take` before it asks for the next.

        Where chunks need no earlier reply, many are under way at once, after the first has given a result.
        """
        waiting: deque[F] = deque()
        try:
            for chunk in () if self._failure else self._chain.remaining():
                waiting.append(submit(partial(self._step, chunk)))
                if len(waiting) >= (self._most_open if self._has_a_result else 1):
                    yield waiting.popleft()
            while waiting:
                yield waiting.popleft()
            if self._memory.has_finish and self._last and not self._chain.has_ended:
                yield submit(partial(self._finish, self._last))
        finally:
            for future in waiting:
                future.cancel()

    def take(self, result: Call) -> None:
        """Keep a chunk's result, on the caller's thread."""
        if not (self._memory.has_finish and result.chunk.is_finish):
            self._chain.take(result)
        if result.messages:
            self._states.append(to_json([result.chunk.final, self._memory.as_kept(result)]))
            self._replies.append(result.reply.said)
        self._last = result
        self._has_a_result |= len(self._memory.failures) < self._memory.steps_done(result)
        if result.reading.failure and not self._failure:
            reason = self._memory.reason_for(result) or self._reason_for(result.reading.failure)
            self._failure = f"{self._memory.place_of(result)} did not settle: {reason}"
        if self._progress and result.messages:
            self._progress(Progress(self._memory.steps_done(result), self._calls, self._cost))

    def solution(self) -> Solution:
        memory, last = self._memory, self._last
        answer = memory.answer_despite_failure() if self._failure else memory.answer(last and last.reading.value)
        failures = {place: self._reason_for(memory.failures[place]) for place in sorted(memory.failures)}
        return Solution(answer, self._failure, self._states, self._replies, self._calls, self._cost, failures)

    async def _step(self, chunk: Chunk, session: Session) -> Call:
        """Solve one chunk, on the session's thread."""
        # Keyed by the chunk's place and not by the whole input, so that an appended element re-buys one chunk.
        ask = session.ask_for(f"chunk-{chunk.number}")
        result = await self._chain.step(_past_refusals(ask) if self._memory.outlasts_rejection else ask, chunk)
        self._count_calls(session)
        return result

    async def _finish(self, last: Call, session: Session) -> Call:
        result = await self._memory.finish(session.ask_for("finish"), last)
        self._count_calls(session)
        return result

    def _count_calls(self, session: Session) -> None:
        replies = [call.reply for call in self._problem.calls if call.reply.key]
        self._problem.calls.clear()
        self._calls += len(replies)
        is_priced = session.budget.price or all(reply.cost is not None for reply in replies)
        if not is_priced or self._cost is None:
            self._cost = None
        else:
            self._cost += sum(map(session.budget.cost_of, replies))

    def _reason_for(self, failure: str) -> str:
        if failure == "truncated" and self._token_limit:
            return f"the replies were cut off at the token limit, max_tokens: {self._token_limit}"
        return FAILURES[failure]


def _past_refusals(ask: Ask) -> Ask:
    """A request that the server keeps rejecting counts as a refusal, so that one row cannot fail all the others."""

    async def ask_on(*arguments: Any, **options: Any) -> Reply:
        try:
            return await ask(*arguments, **options)
        except GaveUp as error:
            return Reply(refusal=str(error), time=time.time())

    return ask_on


def _state_in(task: Task[Any], text: str) -> Any:
    final, value = from_json(text)
    return None if value is None else coerce(value, task.kind_of_result(final))
