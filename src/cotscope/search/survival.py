"""The horizon that chains show: the length at which half of them hold a wrong step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, hypot, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from cotscope.scores import ChainOutcome

_HALF = log(2)
# Above 1.96, because a search stops when its interval happens to be narrow, and no curve is exactly right.
_Z = 2.2
# Weibull shapes, from risk that falls steeply because items differ, to a cliff.
_SHAPES = 1 / np.linspace(1.7, 0.025, 40)[:, None]
_HORIZONS = np.geomspace(0.5, 20_000, 1100)
# The horizons that are tried reach at least this many times the longest chain.
_REACH = 4
_RISKS = np.geomspace(1e-4, 2000, 5500)
# No interval is narrower than this factor, since no curve fits a cliff exactly.
_NARROWEST = 1.04
# From answers, the horizon also rests on a curve's shape and on how errors cancel. Either may be off, by this in logs.
_MISFIT = 0.12
_READ = 0.95
# Chains that are this many times longer than the horizon may meet another risk, and say little about it.
_FAR = 2.0
# The share of chains that is faultless at the shortest lengths. One below 1 must raise the log-likelihood by its price.
_CEILINGS, _PRICE_OF_A_CEILING = (1, 0.95, 0.9, 0.8, 0.7, 0.6, 0.55, 0.51), 2.0
# A curve fits if no group of lengths lies further from it than this share, plus this many standard errors.
_TOLERANCE, _ERRORS, _GROUPS = 0.08, 2.5, 8


@dataclass(frozen=True)
class RightByChance:
    """How a chain that has gone wrong may end right: among few states errors cancel, and few answers are guessed."""

    state_count: int | None = None
    guess: float = 0.0


@dataclass(frozen=True)
class Fit:
    """A horizon as it is fitted to chains, with its interval.

    `basis` is `steps` (first wrong steps), `traces` (whether a trace has one) or `answers`.
    """

    length: float
    low: float
    high: float
    basis: str

    def spread(self) -> float:
        return log(self.high / self.low) / 2

    def allowing_for_misfit(self) -> tuple[float, float]:
        """The interval to report. More chains would not narrow this allowance, so a search does not wait for it."""
        if self.basis != "answers":
            return self.low, self.high
        below, above = (hypot(log(end / self.length), _MISFIT) for end in (self.low, self.high))
        return self.length * exp(-below), self.length * exp(above)


class Curve(NamedTuple):
    """A Weibull curve that falls from its `ceiling`, and passes one half at the `horizon`."""

    horizon: float
    shape: float
    ceiling: float = 1

    def risk(self, lengths: Any) -> Any:
        return log(2 * self.ceiling) * (np.asarray(lengths) / self.horizon) ** self.shape - log(self.ceiling)

    def faultless(self, lengths: Any) -> Any:
        return np.exp(-self.risk(lengths))


def has_failed(chain: ChainOutcome, basis: str) -> bool:
    """A chain that is cut off or has no result has failed."""
    return not chain.right or (basis != "answers" and chain.first_wrong is not None)


def basis_of(chains: Sequence[ChainOutcome], by_chance: RightByChance, in_template: bool = False) -> str:
    """Unreadable traces tend to be the bad ones. So traces serve only where nearly all are read, and agree with the
    answers. Steps `in_template` are judged exactly, so they stand however their chains end.
    """
    answered = [
        chain for chain in chains if chain.outcome in ("correct", "wrong") or (in_template and chain.first_wrong)
    ]
    marked = [chain for chain in answered if chain.first_wrong is not None]
    lucky = 0.6 if by_chance.state_count or by_chance.guess else 0.35
    if not answered or sum(chain.traced for chain in answered) < _READ * len(answered):
        return "answers"
    if not in_template and sum(chain.right for chain in marked) > lucky * len(marked) + sqrt(len(marked)):
        return "answers"
    unplaced = sum(not chain.right and chain.first_wrong is None for chain in chains)
    return "traces" if unplaced > 0.1 * (unplaced + len(marked)) or _risk_follows_length(chains) else "steps"


def fit_horizon(
    chains: Sequence[ChainOutcome], by_chance: RightByChance, in_template: bool = False, any_ceiling: bool = False
) -> Fit:
    """A search only steers by its fits, and measures near the horizon, so it spares itself `any_ceiling`."""
    basis = basis_of(chains, by_chance, in_template)

    def fit(some: Sequence[ChainOutcome]) -> Fit:
        if basis == "steps":
            return _from_steps(some)
        ceilings = _CEILINGS if any_ceiling else (1,)
        return _profiled(_outcomes_likelihood(some, basis, by_chance, ceilings).max(0), _horizons(some), basis)

    first = fit(chains)
    near = [chain for chain in chains if chain.length <= _FAR * first.length]
    both_sides = any(chain.length > first.length for chain in near)
    return fit(near) if both_sides and len(chains) > len(near) >= 0.7 * len(chains) else first


def curve_of(chains: Sequence[ChainOutcome], by_chance: RightByChance, fit: Fit) -> Curve:
    """The curve that fits best with this horizon."""
    if fit.basis == "steps":
        likelihood = _steps_likelihood(chains)[None]
    else:
        likelihood = _outcomes_likelihood(chains, fit.basis, by_chance, _CEILINGS)
    at_the_horizon = likelihood[:, :, np.abs(_horizons(chains) - fit.length).argmin()]
    ceiling, shape = np.unravel_index(at_the_horizon.argmax(), at_the_horizon.shape)
    return Curve(fit.length, float(_SHAPES[shape, 0]), _CEILINGS[ceiling])


def fits_its_points(chains: Sequence[ChainOutcome], by_chance: RightByChance, fit: Fit) -> bool:
    """First wrong steps need no such check, since Kaplan and Meier's curve assumes no shape."""
    if fit.basis == "steps":
        return True
    lengths = np.array([chain.length for chain in chains])
    risks = curve_of(chains, by_chance, fit).risk(lengths)
    expected = accuracy_at(risks, chains, by_chance) if fit.basis == "answers" else np.exp(-risks)
    seen = np.array([not has_failed(chain, fit.basis) for chain in chains])
    groups = np.searchsorted(np.quantile(lengths, np.linspace(0, 1, _GROUPS + 1)), lengths)
    members = [groups == group for group in np.unique(groups)]
    return all(
        abs(seen[some].mean() - expected[some].mean()) <= _TOLERANCE + _ERRORS * 0.5 / sqrt(some.sum())
        for some in members
    )


def accuracy_at(hazard: Any, chains: Sequence[ChainOutcome], by_chance: RightByChance) -> Any:
    """The chance of a right answer after this much risk of a wrong step."""
    clean, failures = np.exp(-hazard), [chain for chain in chains if not chain.right]
    wrong = [chain for chain in failures if chain.outcome == "wrong"]
    states = by_chance.state_count
    if states:
        right = 1 / states + (1 - 1 / states) * np.exp(-hazard * states / max(1, states - 1))
    elif by_chance.guess:
        right = clean + by_chance.guess * (1 - clean)
    else:
        # In a count, an error of +1 and one of -1 cancel. Near the horizon, 70% of such wrong answers have just one.
        up, down = (sum(chain.off_by == sign for chain in wrong) for sign in (1, -1))
        both = np.minimum(hazard, 50) * sqrt(up * down) / max(1, up + down, 0.7 * len(wrong))
        right = clean * np.i0(2 * both)
    return clean + (right - clean) * (len(wrong) / len(failures) if failures else 1)


def _horizons(chains: Sequence[ChainOutcome]) -> Any:
    """The usual grid, continued at its own spacing where the chains are long."""
    last, factor = _HORIZONS[-1], _HORIZONS[1] / _HORIZONS[0]
    more = log(_REACH * max(chain.length for chain in chains) / last) / log(factor)
    return np.append(_HORIZONS, last * factor ** np.arange(1, more + 1))


def _ends(chains: Sequence[ChainOutcome]) -> tuple[Any, Any]:
    """Up to which step each chain was followed, and whether it failed there."""
    ends = np.array([chain.first_wrong or chain.length for chain in chains])
    return ends, np.array([has_failed(chain, "steps") for chain in chains])


def _steps_likelihood(chains: Sequence[ChainOutcome]) -> Any:
    """By shape and horizon. Sums over chains depend on the shape alone, so this takes no time."""
    ends, failed = _ends(chains)
    scale = float(ends.max())
    before, at = ((ends - failed / 2) / scale) ** _SHAPES, (ends[failed] / scale) ** _SHAPES
    step = np.log(np.maximum(at - ((ends[failed] - 1) / scale) ** _SHAPES, 1e-300)).sum(1, keepdims=True)
    log_rate = log(_HALF) + _SHAPES * np.log(scale / _horizons(chains))
    return step + failed.sum() * log_rate - np.exp(np.minimum(log_rate, 600)) * before.sum(1, keepdims=True)


def _outcomes_likelihood(
    chains: Sequence[ChainOutcome], basis: str, by_chance: RightByChance, ceilings: Sequence[float]
) -> Any:
    """By ceiling, shape and horizon."""
    horizons, tops = _horizons(chains), np.array(ceilings)[:, None]
    total = np.zeros((len(tops), len(_SHAPES), len(horizons))) - _PRICE_OF_A_CEILING * (tops < 1)[:, None]
    risks = _RISKS * np.log(2 * tops) / _HALF - np.log(tops)
    # Rows of many lengths are taken together where they lie within 1% of each other.
    places = Counter((round(100 * log(chain.length)), has_failed(chain, basis)) for chain in chains)
    right = (accuracy_at(risks, chains, by_chance) if basis == "answers" else np.exp(-risks)).clip(1e-3, 1 - 1e-3)
    ends = np.log(_RISKS[[0, -1]] / _HALF)
    for place in sorted({place for place, _ in places}):
        by_risk = places[place, False] * np.log(right) + places[place, True] * np.log1p(-right)
        risk = (_SHAPES * (place / 100 - np.log(horizons)) - ends[0]) * (len(_RISKS) - 1) / (ends[1] - ends[0])
        total += by_risk[:, risk.round().clip(0, len(_RISKS) - 1).astype(int)]
    return total


def _profiled(likelihood: Any, horizons: Any, basis: str) -> Fit:
    """The estimate is the likelihood's median, which stays in the middle where a cliff makes it flat."""
    best = likelihood.max(0) - likelihood.max()
    inside, weights = horizons[best > -(_Z**2) / 2], np.exp(likelihood - likelihood.max()).sum(0).cumsum()
    length = float(np.clip(horizons[np.searchsorted(weights, weights[-1] / 2)], inside[0], inside[-1]))
    return Fit(length, min(float(inside[0]), length / _NARROWEST), max(float(inside[-1]), length * _NARROWEST), basis)


def _from_steps(chains: Sequence[ChainOutcome]) -> Fit:
    """A Weibull curve is precise where it fits, and Kaplan and Meier's curve is right where it does not. Both count."""
    curve, (ends, failed) = _profiled(_steps_likelihood(chains), _horizons(chains), "steps"), _ends(chains)
    steps, events = np.unique(ends[failed], return_counts=True)
    at_risk = len(ends) - np.searchsorted(np.sort(ends), steps)
    left = np.cumprod(1 - events / at_risk)
    margin = _Z / 2 * np.sqrt(np.cumsum(events / (at_risk * np.maximum(at_risk - events, 1))))
    low, median, high = (
        float(steps[where.argmax()]) if where.any() else None
        for where in (left - margin <= 0.5, left <= 0.5, left + margin <= 0.5)
    )
    if median is None or low is None:
        length = max(curve.length, float(ends.max()))
        return Fit(length, min(curve.low, low or length), max(curve.high, length * _NARROWEST), "steps")
    fits = low <= curve.length <= (high or np.inf)
    length = sqrt(median * curve.length) if fits else median
    bounds = [low - 0.5, length / _NARROWEST, length * _NARROWEST, high or curve.high, *(curve.low, curve.high) * fits]
    return Fit(length, min(bounds), max(bounds), "steps")


def _risk_follows_length(chains: Sequence[ChainOutcome]) -> bool:
    """Whether the same step is riskier in a longer input, by a log-rank test. First wrong steps then mislead."""
    (ends, failed), sizes = _ends(chains), np.log([chain.length for chain in chains])
    order = np.argsort(-ends, kind="stable")
    at_risk = np.searchsorted(-ends[order], -ends[failed], side="right")
    mean, square = (np.cumsum(sizes[order] ** power)[at_risk - 1] / at_risk for power in (1, 2))
    return bool((sizes[failed] - mean).sum() > 2.5 * sqrt(max((square - mean**2).sum(), 1e-6)))
