"""Intervals and tests. All are closed forms or exact, so nothing is resampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, erfc, hypot, inf, sqrt
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, fisher_exact
from scipy.stats import t as student

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)

Rights = NDArray[np.bool_]


@dataclass(frozen=True)
class Share:
    """A proportion with its 95% Wilson interval."""

    value: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Gap:
    """A paired difference with its 95% interval. `gained` and `lost` count the items on which the two sides differ."""

    value: float
    low: float
    high: float
    n: int
    gained: int
    lost: int
    p: float
    p_holm: float

    @property
    def significant(self) -> bool:
        return self.p_holm < ALPHA


def share(hits: int, n: int) -> Share:
    return mean_share([Share(hits / n, 0, 1, n)])


def mean_share(shares: Sequence[Share]) -> Share:
    """The plain mean of cells. With equal n, its interval is that of the pooled items."""
    value = fmean(one.value for one in shares)
    effective = len(shares) ** 2 / sum(1 / one.n for one in shares)
    # SciPy has Wilson's interval for whole counts only.
    pull = _Z**2 / effective
    centre = (value + pull / 2) / (1 + pull)
    margin = sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    bounds = 0.0 if value == 0 else centre - margin, 1.0 if value == 1 else centre + margin
    return Share(value, *bounds, sum(one.n for one in shares))


def gap(better: Rights, base: Rights) -> Gap:
    gained, lost = int((better & ~base).sum()), int((base & ~better).sum())
    return _mean_of([(gained, lost, len(base))])


def gap_of_means(differences: NDArray[np.float64]) -> Gap:
    """Where each unit has a mean of several replies on both sides. The test is on the units that differ."""
    up, down = differences[differences > 0], differences[differences < 0]
    sized = _mean_of([(float(up.sum()), float(-down.sum()), len(differences))], tested=False)
    p = _sign_test(len(up), len(down))
    return replace(sized, gained=len(up), lost=len(down), p=p, p_holm=p)


def unpaired_gap(better: Share, base: Share) -> Gap:
    """Between shares of different items: Newcombe's interval (1998), and Fisher's exact test."""
    value = better.value - base.value
    low = value - hypot(better.value - better.low, base.high - base.value)
    high = value + hypot(better.high - better.value, base.value - base.low)
    counts = [[round(one.value * one.n), one.n - round(one.value * one.n)] for one in (better, base)]
    p = float(fisher_exact(counts).pvalue)
    return Gap(value, low, high, better.n + base.n, 0, 0, p, p)


def opposite(found: Gap) -> Gap:
    return replace(found, value=-found.value, low=-found.high, high=-found.low, gained=found.lost, lost=found.gained)


def widened(found: Gap, variance: float) -> Gap:
    """A gap whose estimate has this much more variance than its items show."""
    own = ((found.high - found.low) / (2 * _Z)) ** 2
    if variance < 0.05 * own:
        return found
    more = _Z * (sqrt(own + variance) - sqrt(own))
    p = max(found.p, erfc(abs(found.value) / sqrt(2 * (own + variance))))
    return replace(found, low=max(-1.0, found.low - more), high=min(1.0, found.high + more), p=p, p_holm=p)


def share_in_groups(rights: Sequence[bool], groups: Sequence[str]) -> Share:
    """For items that shared calls: Wilson's interval on as many items as they are worth (Korn and Graubard, 1998)."""
    values = np.array(rights, dtype=float)
    value, variance = float(values.mean()), _variance_by_groups(values, groups)
    worth = min(len(values), value * (1 - value) / variance) if variance else len(values)
    return replace(mean_share([Share(value, 0, 1, max(1, round(worth)))]), n=len(values))


def gap_in_groups(better: Sequence[bool], base: Sequence[bool], groups: Sequence[str]) -> Gap:
    """A paired gap, widened by as much as the items of one call vary together."""
    found = gap(np.array(better), np.array(base))
    own = ((found.high - found.low) / (2 * _Z)) ** 2
    return widened(found, _variance_by_groups(np.array(better, dtype=float) - base, groups) - own)


def _variance_by_groups(values: NDArray[np.float64], groups: Sequence[str]) -> float:
    """Of the mean, from how the groups differ. It is raised by Student's factor, since they may be few."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], weights=values - values.mean())
    if len(sums) < 2:
        return 0.0
    factor = len(sums) / (len(sums) - 1) * (student.ppf(1 - ALPHA / 2, len(sums) - 1) / _Z) ** 2
    return float(factor * (sums**2).sum() / len(values) ** 2)


def mean_gap(gaps: Sequence[Gap]) -> Gap:
    return _mean_of([(one.gained, one.lost, one.n) for one in gaps])


def _mean_of(cells: Sequence[tuple[float, float, int]], tested: bool = True) -> Gap:
    """Agresti and Min's interval (2005), its two added items shared out among the cells, and McNemar's exact test."""
    half = 0.5 / len(cells)
    centres, variances = [], []
    for gained, lost, n in cells:
        size = n + 4 * half
        centre = (gained - lost) / size
        centres.append(centre)
        variances.append(((gained + lost + 2 * half) / size - centre**2) / size)
    value = fmean((gained - lost) / n for gained, lost, n in cells)
    centre, margin = fmean(centres), _Z * sqrt(sum(variances)) / len(cells)
    gained, lost, n = (round(sum(column)) for column in zip(*cells, strict=True))
    p = _sign_test(gained, lost) if tested else 1.0
    low, high = min(value, max(-1.0, centre - margin)), max(value, min(1.0, centre + margin))
    return Gap(value, low, high, n, gained, lost, p, p)


def trend(rights: Sequence[Rights]) -> Gap:
    """The mean change in accuracy from each condition to the next, with a z-test on the items' own slopes."""
    if len(rights) == 2:
        return gap(rights[1], rights[0])
    ranks = np.arange(len(rights)) - (len(rights) - 1) / 2
    slopes = ranks @ np.array(rights, dtype=float) / (ranks @ ranks)
    # As for a gap, one item each way keeps a small or uniform cell from having an interval of no width.
    steepest = np.abs(ranks).sum() / 2 / (ranks @ ranks)
    padded = np.append(slopes, [steepest, -steepest])
    centre, error = float(padded.mean()), float(padded.std()) / sqrt(len(padded))
    value, rising, falling = float(slopes.mean()), int((slopes > 0).sum()), int((slopes < 0).sum())
    margin, p = _Z * error, erfc(abs(centre) / error / sqrt(2))
    return Gap(value, min(value, centre - margin), max(value, centre + margin), len(slopes), rising, falling, p, p)


def mean_over_items(values: NDArray[np.float64], unit: float = 0.0, bounds: tuple[float, float] = (-1, 1)) -> Gap:
    """The mean of one value for each item, with Student's interval and test.

    Values that count replies are mostly 0. So, as for a gap, one item each way is added, of the size of one reply.
    """
    padded = np.append(values, [unit, -unit]) if unit else values
    value, rising, falling = float(values.mean()), int((values > 0).sum()), int((values < 0).sum())
    if len(padded) < 2:
        return Gap(value, *bounds, len(values), rising, falling, 1.0, 1.0)
    centre, error = float(padded.mean()), max(float(padded.std(ddof=1)) / sqrt(len(padded)), 1e-12)
    margin, p = (
        float(student.ppf(1 - ALPHA / 2, len(padded) - 1)) * error,
        2 * float(student.sf(abs(centre) / error, len(padded) - 1)),
    )
    low, high = min(value, max(bounds[0], centre - margin)), max(value, min(bounds[1], centre + margin))
    return Gap(value, low, high, len(values), rising, falling, p, p)


def rate_over_items(rates: NDArray[np.float64], trials: int = 0) -> Share:
    """The mean of one rate for each item. For rates of `trials` replies in all, Wilson's interval on as many as the
    items' spread shows them to be worth, which holds near 0 where Student's does not.
    """
    if not trials:
        mean = mean_over_items(rates, bounds=(0, 1))
        return Share(mean.value, mean.low, mean.high, len(rates))
    value, variance = float(rates.mean()), float(rates.var(ddof=1)) / len(rates) if len(rates) > 1 else 0.0
    worth = min(trials, value * (1 - value) / variance) if variance else len(rates)
    return replace(mean_share([Share(value, 0, 1, max(1, round(worth)))]), n=len(rates))


def ratio_over_items(parts: NDArray[np.float64], wholes: NDArray[np.float64]) -> Gap | None:
    """The sum of the items' parts over that of their wholes, with Student's interval and test by the delta method."""
    if len(wholes) < 2 or wholes.sum() <= 0:
        return None
    ratio = parts.sum() / wholes.sum()
    return mean_over_items(ratio + (parts - ratio * wholes) / wholes.mean(), bounds=(-inf, inf))


def holm(gaps: Sequence[Gap]) -> list[Gap]:
    """The gaps of one table, corrected for each other."""
    corrected = holm_corrected([one.p for one in gaps])
    return [replace(one, p_holm=p) for one, p in zip(gaps, corrected, strict=True)]


def holm_corrected(ps: Sequence[float]) -> list[float]:
    order, corrected = np.argsort(ps), np.empty(len(ps))
    corrected[order] = np.minimum(1, np.maximum.accumulate(np.array(ps)[order] * np.arange(len(ps), 0, -1)))
    return corrected.tolist()


def exceeds(found: Share, level: float, alpha: float) -> bool:
    """By a one-sided exact test."""
    hits = round(found.value * found.n)
    return binomtest(hits, found.n, level, alternative="greater").pvalue < alpha


def items_needed(discordant: float, tests: int, size: float = 0.1, power: float = 0.8) -> int:
    """Items for McNemar's test to find a gap of this size (Connor, 1987), given the share of items that differ."""
    discordant, normal = max(discordant, size), NormalDist()
    z_alpha, z_power = normal.inv_cdf(1 - ALPHA / 2 / tests), normal.inv_cdf(power)
    # The last term allows for the exact test, which is more cautious than the normal one.
    return ceil((z_alpha * sqrt(discordant) + z_power * sqrt(discordant - size**2)) ** 2 / size**2 + 2 / size)


def _sign_test(up: int, down: int) -> float:
    return float(binomtest(up, up + down).pvalue) if up + down else 1.0
