"""One call for the whole input."""

from cotscope.protocols.problem import Problem, Reading
from cotscope.replies import Ask


async def direct(problem: Problem, ask: Ask) -> Reading:
    """The answer at once, with no steps."""
    return (await problem.prompt(ask, "direct")).reading


async def chain_of_thought(problem: Problem, ask: Ask) -> Reading:
    """The chunk prompt on the whole input, so the same call as `ssq-1`."""
    return (await problem.solve(ask, problem.start, problem.whole)).reading
