"""The control that sets a model's own old states against others that look like them."""

from functools import partial
from itertools import cycle, islice

from cotscope.core.replies import Ask
from cotscope.protocols.loop import chain_after, turn_pairs, turns_of
from cotscope.protocols.problem import Problem, Reading
from cotscope.protocols.protocol import Procedure, Protocol


async def foreign(problem: Problem, ask: Ask, chunks: int) -> Reading:
    """Each call sees another item's history. Where that chain broke off early, its turns are repeated."""
    if problem.partner is None:
        raise TypeError("foreign-N needs a second item")
    other = problem.partner()
    await chain_after(other, partial(ask, item=other.item_id), other.chunks(chunks)[:-1], turns_of)
    return await chain_after(
        problem, ask, problem.chunks(chunks), lambda calls: turns_of(list(islice(cycle(other.calls), len(calls))))
    )


FOREIGN = Protocol(
    "foreign-N",
    lambda condition, _: Procedure(partial(foreign, chunks=(n := condition.chunks)), 2 * n - 1, 2 * turn_pairs(n)),
    needs_partner=True,
    advisable=False,
    control_for="history",
    words="the input in N chunks, with the earlier turns of another item in view",
)
