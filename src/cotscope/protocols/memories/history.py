"""The control that shows what chunks do by themselves."""

from math import comb

from cotscope.messages import Message, assistant
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import Memory
from cotscope.protocols.memories import chain_protocol
from cotscope.protocols.problem import Call, Problem
from cotscope.replies import Ask


class History(Memory):
    """A call also sees the item's earlier prompts and replies."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._turns: list[Message] = []

    def context_for(self, chunk: Chunk) -> list[Message]:
        return self._turns

    async def update(self, ask: Ask, call: Call) -> Call:
        if not call.chunk.final:
            self._turns += self.turn_for(call)
        return await super().update(ask, call)

    def turn_for(self, call: Call) -> list[Message]:
        """What later calls see of this one."""
        return [call.messages[-1], assistant(call.reply.said)]


HISTORY = chain_protocol(
    "history-N",
    History,
    rereads=lambda chunks: comb(chunks, 2),
    words="the input in N chunks, with all earlier chunks and replies still in view",
)
