"""Where wrong values come from. With few values most sources fit by accident, so each is set against its chance."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cotscope.core.scores import SOURCES, Slip
from cotscope.core.statistics import ALPHA, holm_corrected

# Where steps are of at most this many sorts, an error is dealt only to steps of its own sort. In a count, a step that
# should add 1 errs otherwise than one that should not, and that alone must not look like a source.
_FEW_SORTS = 8


class Source(NamedTuple):
    """The share of `steps` first wrong steps that a source fits, and the share that it would fit by chance."""

    source: str
    share: float
    chance: float
    steps: int
    p_holm: float = 1.0

    @property
    def shown(self) -> bool:
        return self.p_holm < ALPHA


def sources_of(slips: Sequence[Slip]) -> list[Source]:
    """Each source that could have fitted, the one furthest above its chance first.

    The chance is how often it would fit if the errors of all these steps were dealt out anew.
    """
    pools = _pools(slips)
    found, ps = [], []
    for source in SOURCES:
        chances = [_chance(slip, source, pool) for slip, pool in zip(slips, pools, strict=True)]
        if any(chances):
            hits = sum(slip.error in slip.fits.get(source, ()) for slip in slips)
            found.append(Source(source, hits / len(slips), float(np.mean(chances)), len(slips)))
            ps.append(_at_least(hits, chances))
    tested = [one._replace(p_holm=p) for one, p in zip(found, holm_corrected(ps), strict=True)]
    return sorted(tested, key=lambda one: one.chance - one.share)


def _pools(slips: Sequence[Slip]) -> list[Counter[str]]:
    """For each step, the errors that could be dealt to it."""
    sorts = Counter(kind for kind, _ in {(slip.kind, slip.true) for slip in slips})
    keys = [(slip.kind, slip.true if sorts[slip.kind] <= _FEW_SORTS else None) for slip in slips]
    pools: dict[object, Counter[str]] = defaultdict(Counter)
    for key, slip in zip(keys, slips, strict=True):
        pools[key][slip.error] += 1
    return [pools[key] for key in keys]


def _chance(slip: Slip, source: str, pool: Counter[str]) -> float:
    # The step's own element would be no misreading.
    dealt = pool.total() - (pool[slip.true] if slip.kind == "misread" else 0)
    return sum(pool[error] for error in slip.fits.get(source, ())) / dealt


def _at_least(hits: int, chances: Sequence[float]) -> float:
    """The probability of this many hits or more, where each step has a chance of its own."""
    counts = np.ones(1)
    for chance in filter(None, chances):
        counts = np.convolve(counts, [1 - chance, chance])
    return float(counts[hits:].sum())
