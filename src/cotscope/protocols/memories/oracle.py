"""The control that shows the error of a chunk, free of what is carried over."""

from collections.abc import Iterable
from typing import Any

from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import Memory
from cotscope.protocols.memories import chain_protocol
from cotscope.replies import Ask


class TrueState(Memory):
    """Every chunk starts from the true state, so the last one decides the outcome."""

    needs_replies = False

    async def start(self, ask: Ask, chunks: Iterable[Chunk]) -> None:
        self._true_states = self.problem.task.true_states_of(self.problem.item, [chunk.offset for chunk in chunks])

    def state_for(self, chunk: Chunk) -> Any:
        return self._true_states[chunk.offset]


ORACLE = chain_protocol(
    "oracle-N",
    TrueState,
    needs_states=True,
    advisable=False,
    control_for="ssq",
    words="the input in N chunks, each of which starts from the true state",
)
