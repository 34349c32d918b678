"""One call, and no chain of thought."""

from cotscope.protocols.problem import Problem, Reading
from cotscope.protocols.protocol import Procedure, Protocol
from cotscope.replies import Ask


async def direct(problem: Problem, ask: Ask) -> Reading:
    """The answer at once, with no steps."""
    return (await problem.prompt(ask, "direct")).reading


DIRECT = Protocol(
    "direct",
    lambda *_: Procedure(direct, 1),
    no_template="it forbids steps",
    writes_steps=False,
    own_prompts=True,
    words="the answer at once, with no steps",
)
