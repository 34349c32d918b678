"""Sequential state quarantining, the first paper's method."""

from functools import partial

from cotscope.core.replies import Ask
from cotscope.protocols.loop import chain
from cotscope.protocols.problem import Problem, Reading
from cotscope.protocols.protocol import Procedure, Protocol


async def quarantine(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Solve chunk by chunk; each call sees only the state that the last one reported."""
    return await chain(problem, problem.chunks(chunks), partial(problem.solve, ask))


SSQ = Protocol(
    "ssq-N",
    lambda condition, _: Procedure(partial(quarantine, chunks=(n := condition.chunks)), n),
    against_votes=True,
    words="the input in N chunks, each in a call of its own that is handed only the state so far",
)
