"""The control that shows the error of a chunk, free of what is carried over."""

from typing import Any

from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import Memory
from cotscope.protocols.memories import chain_protocol
from cotscope.protocols.problem import Problem


class TrueState(Memory):
    """Every chunk starts from the true state, so the last one decides the outcome."""

    needs_replies = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._true_states = problem.task.true_states_of(problem.item) or []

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
