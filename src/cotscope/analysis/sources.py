"""Where wrong values come from. With few values most sources fit by accident, so each is set against its chance."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from statistics import fmean
from typing import NamedTuple

import numpy as np

from cotscope.scores import SOURCES, Slip
from cotscope.statistics import ALPHA, holm_corrected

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
    of_answers: bool = False
    """Whether wrong answers stand in for the steps, which cannot be read."""

    @property
    def shown(self) -> bool:
        return self.p_holm < ALPHA


def sources_of(slips: Sequence[Slip]) -> list[Source]:
    """Each source that could have fitted, the one furthest above its chance first.

    The chance is how often it would fit if the errors of all these steps were dealt out anew. They are dealt once by
    their size and once by the value that was written, and a source must beat both.
    """
    if any(slip.chance is not None for slip in slips):
        return [_in_conversations(slips)]
    of_answers = 2 * sum(slip.kind == "wrong_answer" for slip in slips) > len(slips)
    slips = [slip for slip in slips if (slip.kind == "wrong_answer") == of_answers]
    deals = [_Deal(slips, _by_size), _Deal(slips, _by_value)]
    found, ps = [], []
    for source in SOURCES:
        chances = [[deal.chance(slip, source) for slip in slips] for deal in deals]
        if any(map(any, chances)):
            hits = sum(slip.error in slip.fits.get(source, ()) for slip in slips)
            found.append(Source(source, hits / len(slips), max(map(fmean, chances)), len(slips)))
            ps.append(max(_at_least(hits, its) for its in chances))
    tested = [one._replace(p_holm=p, of_answers=of_answers) for one, p in zip(found, holm_corrected(ps), strict=True)]
    return sorted(tested, key=lambda one: one.chance - one.share)


def _in_conversations(slips: Sequence[Slip]) -> Source:
    """A wrong answer brings its own chance, since only its transcript could tell that."""
    hits, chances = sum(bool(slip.fits) for slip in slips), [slip.chance or 0.0 for slip in slips]
    return Source("stale_state", hits / len(slips), fmean(chances), len(slips), _at_least(hits, chances))


class _Deal:
    """The errors of some steps, to be dealt out anew. `card` says what of an error is kept when it moves."""

    def __init__(self, slips: Sequence[Slip], card: Callable[[Slip, str], object]) -> None:
        self._card = card
        self._sorts = Counter(kind for kind, _ in {(slip.kind, slip.true) for slip in slips})
        self._pools: dict[object, Counter[object]] = defaultdict(Counter)
        for slip in slips:
            self._pool_of(slip)[card(slip, slip.error)] += 1

    def chance(self, slip: Slip, source: str) -> float:
        pool = self._pool_of(slip)
        # A card that would be right at this step is no error.
        dealt = pool.total() - pool[self._card(slip, slip.true if slip.kind == "misread" else "0")]
        return sum(pool[self._card(slip, error)] for error in slip.fits.get(source, ())) / max(1, dealt)

    def _pool_of(self, slip: Slip) -> Counter[object]:
        return self._pools[slip.kind, slip.true if self._sorts[slip.kind] <= _FEW_SORTS else None]


def _by_size(slip: Slip, error: str) -> object:
    return error


def _by_value(slip: Slip, error: str) -> object:
    if slip.value is None:
        return error
    written = Decimal(slip.value) + Decimal(error)
    return written % slip.modulus if slip.modulus else written


def _at_least(hits: int, chances: Sequence[float]) -> float:
    """The probability of this many hits or more, where each step has a chance of its own."""
    counts = np.ones(1)
    for chance in filter(None, chances):
        counts = np.convolve(counts, [1 - chance, chance])
    return float(counts[hits:].sum())
