"""The control that shows what chunks do by themselves."""

from functools import partial

from cotscope.core.replies import Ask
from cotscope.protocols.loop import chain_after, turn_pairs, turns_of
from cotscope.protocols.problem import Problem, Reading
from cotscope.protocols.protocol import Procedure, Protocol


async def history(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Each call also sees the item's earlier prompts and replies."""
    return await chain_after(problem, ask, problem.chunks(chunks), turns_of)


HISTORY = Protocol(
    "history-N",
    lambda condition, _: Procedure(partial(history, chunks=(n := condition.chunks)), n, turn_pairs(n)),
    words="the input in N chunks, with all earlier chunks and replies still in view",
)
