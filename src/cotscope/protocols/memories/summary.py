"""Quarantining as section 4.1 of the first paper has it."""

from functools import partial
from typing import Any

from cotscope.core.replies import Ask
from cotscope.protocols.loop import chain
from cotscope.protocols.problem import Call, Chunk, Problem, Reading
from cotscope.protocols.protocol import Procedure, Protocol


async def summarised(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """As `quarantine`, but a second call, not a parser, finds the state in each reply."""

    async def solve(state: Any, chunk: Chunk) -> Call:
        call = await problem.solve(ask, state, chunk)
        if call.reply.failure:
            return call
        return await problem.prompt(ask, "summary", about=call, work=call.reply.answer)

    return await chain(problem, problem.chunks(chunks), solve)


SUMMARY = Protocol(
    "summary-N",
    lambda condition, _: Procedure(partial(summarised, chunks=(n := condition.chunks)), 2 * n, n),
    own_prompts=True,
    control_for="ssq",
    words="the input in N chunks, with a second call that finds the state in each reply",
)
