"""Quarantining as section 4.1 of the first paper has it."""

from cotscope.protocols.loop import Memory
from cotscope.protocols.memories import chain_protocol
from cotscope.protocols.problem import Call
from cotscope.replies import Ask


class SummarisedState(Memory):
    """A call sees only the state, but a second call, not a parser, finds that in each reply."""

    async def update(self, ask: Ask, call: Call) -> Call:
        if not call.reply.failure:
            call = await self.problem.prompt(ask, "summary", about=call, work=call.reply.answer)
        return await super().update(ask, call)


SUMMARY = chain_protocol(
    "summary-N",
    SummarisedState,
    calls=lambda chunks: 2 * chunks,
    rereads=lambda chunks: chunks,
    own_prompts=True,
    control_for="ssq",
    words="the input in N chunks, with a second call that finds the state in each reply",
)
