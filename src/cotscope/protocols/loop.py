"""One call for each chunk, in turn. The protocols that use this differ in what a call sees of the earlier ones."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from cotscope.core.replies import Ask, Message, assistant
from cotscope.protocols.problem import Call, Chunk, Problem, Reading


async def chain(problem: Problem, chunks: list[Chunk], solve: Callable[[Any, Chunk], Awaitable[Call]]) -> Reading:
    state, reading = problem.start, Reading()
    for chunk in chunks:
        reading = (await solve(state, chunk)).reading
        if reading.failure or chunk.final:
            break
        state = problem.fold.resume(reading.value)
    return reading


async def chain_after(
    problem: Problem, ask: Ask, chunks: list[Chunk], context: Callable[[Sequence[Call]], list[Message]]
) -> Reading:
    return await chain(problem, chunks, lambda state, chunk: problem.solve(ask, state, chunk, context(problem.calls)))


def turns_of(calls: Sequence[Call]) -> list[Message]:
    return [message for call in calls for message in (call.messages[-1], assistant(call.reply.answer))]


def turn_pairs(chunks: int) -> int:
    """How many earlier turns the calls of a chain see, all together, if each sees all before it."""
    return chunks * (chunks - 1) // 2
