"""What goes wrong: each failed single chain under the first thing that went wrong in it."""

from collections import Counter
from typing import NamedTuple

from cotscope.analysis.horizons import Chains
from cotscope.replies import FAILURE_KINDS
from cotscope.statistics import Share, share


class Failures(NamedTuple):
    """The share of each kind among some failed chains, the largest first, and the least and most of their lengths."""

    shares: dict[str, Share]
    lengths: tuple[int, int]


def failures_of(chains: Chains) -> Failures | None:
    """None where no chain failed."""
    failed = [chain for chain in chains.chains if chain.failure]
    if not failed:
        return None
    counts, lengths = Counter(chain.failure for chain in failed), [chain.length for chain in failed]
    kinds = sorted((kind for kind in FAILURE_KINDS if counts[kind]), key=lambda kind: -counts[kind])
    return Failures({kind: share(counts[kind], len(failed)) for kind in kinds}, (min(lengths), max(lengths)))
