"""Memories: what a call of a chain sees of the work before it.

To add one, write a file with a `Memory` and its `chain_protocol`, and list that in `PROTOCOLS` in
protocols/__init__.py.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from cotscope.params.sections import Experiment
from cotscope.protocols.chunks import even_chunks
from cotscope.protocols.loop import Chain, Memory
from cotscope.protocols.problem import Problem, Reading
from cotscope.protocols.protocol import Condition, Procedure, Protocol
from cotscope.replies import Ask


def chain_protocol(
    spelling: str,
    memory: type[Memory],
    calls: Callable[[int], int] = lambda chunks: chunks,
    rereads: Callable[[int], int] = lambda chunks: 0,
    **facts: Any,
) -> Protocol:
    """The protocol that runs the loop on N even chunks with this memory.

    `calls` and `rereads` give a `Procedure` its size from N, and `facts` are the other fields of a `Protocol`.
    """

    async def run(problem: Problem, ask: Ask, chunks: int) -> Reading:
        return await Chain(memory(problem), even_chunks(problem.whole.part, chunks)).run(ask)

    def procedure(condition: Condition, _: Experiment) -> Procedure:
        chunks = condition.chunks

        def finishing_calls(problem: Problem) -> int:
            return calls(chunks + 1) - calls(chunks) if problem.task.carried_between_chunks and chunks > 1 else 0

        return Procedure(partial(run, chunks=chunks), calls(chunks), rereads(chunks), further_calls=finishing_calls)

    return Protocol(spelling, procedure, **facts)
