"""The control that sets a model's own old states against others that look like them."""

from collections.abc import Iterable
from itertools import cycle
from math import comb

from cotscope.messages import Message
from cotscope.protocols.chunks import Chunk, even_chunks, with_finish
from cotscope.protocols.loop import Chain
from cotscope.protocols.memories import chain_protocol
from cotscope.protocols.memories.history import History
from cotscope.protocols.problem import Call
from cotscope.replies import Ask, adjusted


class Foreign(History):
    """A call sees another item's history. Where that chain broke off early, its turns are repeated."""

    async def start(self, ask: Ask, chunks: Iterable[Chunk]) -> None:
        if self.problem.partner is None:
            raise TypeError("foreign-N needs a second item")
        other = self.problem.partner()
        its_chunks = even_chunks(other.whole.part, len(list(chunks)))
        earlier = list(with_finish(its_chunks) if other.task.carried_between_chunks else its_chunks)[:-1]
        if earlier:
            await Chain(History(other), earlier).run(adjusted(ask, owner=other.item.id))
        self._borrowed = cycle(other.calls)

    def turn_for(self, call: Call) -> list[Message]:
        return super().turn_for(next(self._borrowed))


FOREIGN = chain_protocol(
    "foreign-N",
    Foreign,
    calls=lambda chunks: 2 * chunks - 1,
    rereads=lambda chunks: 2 * comb(chunks, 2),
    needs_partner=True,
    advisable=False,
    control_for="history",
    words="the input in N chunks, with the earlier turns of another item in view",
)
