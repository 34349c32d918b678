"""One call for the whole input."""

from cotscope.protocols.problem import Problem, Reading
from cotscope.protocols.protocol import Procedure, Protocol
from cotscope.replies import Ask


async def chain_of_thought(problem: Problem, ask: Ask) -> Reading:
    """The chunk prompt on the whole input, so the same call as `ssq-1`."""
    return (await problem.solve(ask, problem.item.start, problem.whole)).reading


COT = Protocol(
    "cot",
    lambda *_: Procedure(chain_of_thought, 1),
    single_trace=True,
    plain=True,
    ships=True,
    words="one chain of thought: the whole input in one call, worked step by step",
)
