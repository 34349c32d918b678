"""One call for each chunk. The protocols differ in what a call sees of the earlier ones."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

from cotscope.protocols.filler import filler_turn
from cotscope.protocols.problem import Call, Chunk, Problem, Reading, together
from cotscope.replies import Ask, Message, assistant


async def quarantine(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Solve chunk by chunk; each call sees only the state that the last one reported."""
    return await _chain(problem, problem.chunks(chunks), partial(problem.solve, ask))


async def summarised(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """As `quarantine`, but a second call, not a parser, finds the state in each reply."""

    async def solve(state: Any, chunk: Chunk) -> Call:
        call = await problem.solve(ask, state, chunk)
        if call.reply.failure:
            return call
        return await problem.prompt(ask, "summary", about=call, work=call.reply.answer)

    return await _chain(problem, problem.chunks(chunks), solve)


async def oracle(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Start every chunk from the true state. The last chunk decides the outcome."""
    task, state, calls = problem.fold, problem.start, []
    for chunk in problem.chunks(chunks):
        calls.append(problem.solve(ask, state, chunk))
        state = task.fold(state, chunk.part)
    return (await together(calls))[-1].reading


async def history(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Each call also sees the item's earlier prompts and replies."""
    return await _after(problem, ask, problem.chunks(chunks), _turns)


async def filler(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Each call sees an unrelated exercise, as many tokens long as the history would be."""

    def turns(calls: Sequence[Call]) -> list[Message]:
        return [message for call in calls for message in filler_turn(problem.prompter, call)]

    return await _after(problem, ask, problem.chunks(chunks), turns)


async def foreign(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Each call sees another item's history. Where that chain broke off early, its turns are repeated."""
    if problem.partner is None:
        raise TypeError("foreign-N needs a second item")
    other = problem.partner()
    await _after(other, partial(ask, item=other.item_id), other.chunks(chunks)[:-1], _turns)
    return await _after(
        problem, ask, problem.chunks(chunks), lambda calls: _turns(list(islice(cycle(other.calls), len(calls))))
    )


async def _chain(problem: Problem, chunks: list[Chunk], solve: Callable[[Any, Chunk], Awaitable[Call]]) -> Reading:
    state, reading = problem.start, Reading()
    for chunk in chunks:
        reading = (await solve(state, chunk)).reading
        if reading.failure or chunk.final:
            break
        state = problem.fold.resume(reading.value)
    return reading


async def _after(
    problem: Problem, ask: Ask, chunks: list[Chunk], context: Callable[[Sequence[Call]], list[Message]]
) -> Reading:
    return await _chain(problem, chunks, lambda state, chunk: problem.solve(ask, state, chunk, context(problem.calls)))


def _turns(calls: Sequence[Call]) -> list[Message]:
    return [message for call in calls for message in (call.messages[-1], assistant(call.reply.answer))]
