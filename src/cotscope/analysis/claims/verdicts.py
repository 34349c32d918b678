"""The one rule that turns the evidence on a claim into its verdict. docs/method/experiments.md states it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from cotscope.analysis.scores import CellScores
from cotscope.statistics import Gap, mean_share

SMALLEST_EFFECT = 0.05
"""A claim fails once an effect of this size is ruled out."""
CEILING = 0.95

Side = Sequence[CellScores]
"""The cells of one condition."""


@dataclass
class JudgedClaim:
    """One claim of a paper, judged on one model. `why_open` says what keeps an open claim from being settled."""

    claim: str
    model: str
    verdict: Literal["held", "failed", "open"]
    effect: Gap | None = None
    why_open: str | None = None


@dataclass
class Evidence:
    """What was measured for a claim that `better` beats `worse`."""

    claim: str
    better: Side
    worse: Side
    effect: Gap
    test: Gap
    """Decides the verdict, and is above 0 where it speaks for the claim. Most claims are tested on their effect."""
    smallest: float = SMALLEST_EFFECT
    also_compared: Side = ()


def judged(evidence: Evidence) -> JudgedClaim:
    """The verdict must stand whether or not the chains that our token limit ended too early would have been right."""
    test, claim = evidence.test, JudgedClaim(evidence.claim, evidence.better[0].model, "open", evidence.effect)
    sides = [side for side in (evidence.better, evidence.worse, evidence.also_compared) if side]
    if obstacle := _obstacle(sides):
        return replace(claim, why_open=obstacle)
    owed = _cut_off(evidence.better) - _cut_off(evidence.worse)
    if test.significant and test.value > 0:
        verdict, stands = replace(claim, verdict="held"), owed >= 0 or test.low + owed > 0
    elif test.high < evidence.smallest:
        verdict, stands = replace(claim, verdict="failed"), test.high + owed < evidence.smallest
    else:
        return replace(claim, why_open="too few items")
    return verdict if stands else replace(claim, why_open="the token limit could explain it")


def _obstacle(sides: list[Side]) -> str | None:
    """What keeps these conditions from showing anything, whatever the gap between them."""
    if any(cell.has_cut_prompts for side in sides for cell in side):
        return "the server cut prompts"
    accuracies = [mean_share([cell.accuracy for cell in side]) for side in sides]
    chances = [fmean(cell.facts.chance for cell in side) for side in sides]
    if all(accuracy.value >= CEILING for accuracy in accuracies):
        return "all are nearly always right"
    if all(accuracy.low <= chance for accuracy, chance in zip(accuracies, chances, strict=True)):
        return "none is shown to beat guessing"
    return None


def _cut_off(side: Side) -> float:
    """The share of chains that were cut off with no wrong step to be seen."""
    return fmean(cell.failures["cut_off"] / cell.replies for cell in side)
