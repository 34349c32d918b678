"""The one rule for what replies cost, and for which of several ways is the cheapest."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cotscope.params.model import Price
from cotscope.replies import Reply


class Cost(NamedTuple):
    """What one item takes. Tokens and dollars are None where they are not known."""

    dollars: float | None
    tokens: float | None
    calls: float | None


def dollars_for(replies: Iterable[Reply], price: Price | None) -> float | None:
    """What these replies cost at this price, or None if that is not known for one of them.

    Without a price, without its token counts, or in a dearer service tier, a reply costs what it was bought for.
    """
    total = 0.0
    for reply in replies:
        if reply.service_tier and reply.cost is not None:
            total += reply.cost
        elif price and reply.prompt_tokens is not None and reply.completion_tokens is not None:
            cached, written = reply.cached_tokens or 0, reply.cache_write_tokens or 0
            total += price.of(reply.prompt_tokens, reply.completion_tokens, cached, written)
        elif reply.cost is not None:
            total += reply.cost
        else:
            return None
    return total


def comparable(costs: Sequence[Cost]) -> list[float]:
    """The costs in one unit: dollars where all are priced, or else tokens, or else calls."""
    for amounts in zip(*costs, strict=True):
        if None not in amounts and any(amounts):
            return list(amounts)
    return [0.0] * len(costs)
