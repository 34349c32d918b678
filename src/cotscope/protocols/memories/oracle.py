"""The control that shows the error of a chunk, free of what is carried over."""

from functools import partial

from cotscope.core.replies import Ask
from cotscope.protocols.problem import Problem, Reading, together
from cotscope.protocols.protocol import Procedure, Protocol


async def oracle(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Start every chunk from the true state. The last chunk decides the outcome."""
    task, state, calls = problem.fold, problem.start, []
    for chunk in problem.chunks(chunks):
        calls.append(problem.solve(ask, state, chunk))
        state = task.fold(state, chunk.part)
    return (await together(calls))[-1].reading


ORACLE = Protocol(
    "oracle-N",
    lambda condition, _: Procedure(partial(oracle, chunks=(n := condition.chunks)), n),
    needs_states=True,
    advisable=False,
    control_for="ssq",
    words="the input in N chunks, each of which starts from the true state",
)
