"""Why a model fails: the first rule that fits gives the cause. docs/diagnosis.md lists the rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import inf, log
from typing import Any

from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.analysis.sharing import allowing_for_sharing
from cotscope.core.statistics import ALPHA, Gap, Rights, Share, exceeds, holm, items_needed, mean_share, share
from cotscope.protocols import COT, PROTOCOLS, Condition

LADDER = ("cot", "history", "filler", "ssq")
# Each rung over the one before it. The three add up to Δ_SUI.
PARTS = {"chunk_size": ("history", "cot"), "interference": ("filler", "history"), "context_length": ("ssq", "filler")}
NEGLIGIBLE = 0.10
_FEW_FAILURES = 10
# For `step_errors`, no control may be able to cut the error per step to this share of cot's.
_LEAST_RATIO = 0.6


@dataclass
class Diagnosis:
    experiment: str
    base: CellScores
    chunks: int | None
    target: float
    rungs: dict[str, CellScores]
    gaps: dict[str, Gap] = field(default_factory=dict)
    """By cause, with the whole under "delta_sui"."""
    cause: str = "inconclusive"
    obstacle: str | None = None
    """Why it is inconclusive, as a word; `reason` says it in a sentence."""
    reason: str | None = None
    size: Share | Gap | None = None
    shares: dict[str, float] = field(default_factory=dict)
    """Each cause that is shown, the largest first, with the share of the failures that it accounts for."""
    items_needed: int | None = None
    cheapest: CellScores | None = None
    best: CellScores | None = None
    elsewhere: str | None = None
    """The experiment that has the controls which this one lacks."""
    recorded: bool = False

    @property
    def filler_token_ratio(self) -> float | None:
        """Prompt tokens for each call under filler, over those under history."""
        rates = []
        for rung in ("filler", "history"):
            cell = self.rungs.get(rung)
            tokens, calls = (cell.mean("prompt_tokens"), cell.mean("calls")) if cell else (None, None)
            if not tokens or not calls:
                return None
            rates.append(tokens / calls)
        return rates[0] / rates[1]


def diagnose(experiment: ExperimentScores) -> list[Diagnosis]:
    """One diagnosis for each model, task, length, template and N. All their gaps are corrected together."""
    diagnoses = [one for cells in experiment.places() for one in _open(experiment, cells)]
    places = [(diagnosis, name) for diagnosis in diagnoses for name in diagnosis.gaps]
    for (diagnosis, name), corrected in zip(places, holm([one.gaps[name] for one, name in places]), strict=True):
        diagnosis.gaps[name] = corrected
    for diagnosis in diagnoses:
        _decide(diagnosis, len(places))
    return diagnoses


def link_controls(diagnoses: list[Diagnosis], recorded: bool) -> None:
    """Among the diagnoses of a whole study, point those that lack controls to another that has them."""

    def setting(one: Diagnosis) -> tuple[Any, ...]:
        return one.base.place, one.base.condition, one.base.facts.layout

    complete = [one for one in diagnoses if len(one.rungs) == len(LADDER)]
    for one in (one for one in diagnoses if one.obstacle == "missing_controls"):
        one.recorded = recorded
        for other in complete:
            if (
                other.experiment != one.experiment
                and setting(other) == setting(one)
                and one.chunks in (None, other.chunks)
            ):
                one.elsewhere, one.reason = other.experiment, f'its controls are in the experiment "{other.experiment}"'


def cheapest_passing(cells: list[CellScores], target: float) -> CellScores | None:
    """By tokens, or by calls where a server counts none."""
    passing = [cell for cell in _usable(cells) if cell.accuracy.low >= target]
    counted = all(cell.tokens is not None for cell in passing)
    return min(passing, key=lambda cell: (cell.tokens if counted else cell.mean("calls")) or 0, default=None)


def _usable(cells: list[CellScores]) -> list[CellScores]:
    return [cell for cell in cells if cell.parsed.protocol.advisable]


def _open(experiment: ExperimentScores, cells: list[CellScores]) -> Iterator[Diagnosis]:
    target = experiment.about.target
    bases = {cell.parsed.template: cell for cell in cells if cell.parsed.protocol is COT}
    ladders: list[tuple[Any, int | None]] = list(
        dict.fromkeys(
            (cell.parsed.template, cell.parsed.chunks)
            for cell in cells
            if cell.parsed.protocol.name in LADDER[1:] and cell.parsed.template in bases
        )
    )
    if not ladders and bases:
        ladders = [(None if None in bases else next(iter(bases)), None)]
    for template, chunks in ladders:
        controls = {rung: Condition(PROTOCOLS[rung], chunks, template=template) for rung in LADDER[1:] if chunks}
        found = {rung: experiment.get(*cells[0].place, condition) for rung, condition in controls.items()}
        rungs = {"cot": bases[template]} | {rung: cell for rung, cell in found.items() if cell}
        diagnosis = Diagnosis(experiment.name, bases[template], chunks, target, rungs)
        for name, (upper, lower) in (PARTS | {"delta_sui": ("ssq", "cot")}).items():
            if upper in rungs and lower in rungs and (found_gap := rungs[upper].gap_over(rungs[lower])):
                diagnosis.gaps[name] = allowing_for_sharing(found_gap, (rungs[upper], rungs[lower]), cells)
        diagnosis.cheapest = cheapest_passing(cells, target)
        diagnosis.best = max(_usable(cells), key=lambda cell: cell.accuracy.value)
        yield diagnosis


def _decide(diagnosis: Diagnosis, tests: int) -> None:
    base = diagnosis.base
    failures = base.replies - base.outcomes["correct"]
    cut_off, unparsed = base.outcomes["truncated"] + base.outcomes["too_long"], base.outcomes["unparsed"]
    if base.accuracy.low >= diagnosis.target:
        diagnosis.cause, diagnosis.size = "none", base.accuracy
    elif lost := next(
        (one for one in (("truncation", cut_off), ("format", unparsed)) if _mostly(one[1], failures)), None
    ):
        if base.spoilt:
            diagnosis.obstacle, diagnosis.reason = _obstacle(diagnosis) or (None, None)
        else:
            diagnosis.cause, diagnosis.size = lost[0], mean_share([Share(lost[1] / base.replies, 0, 1, base.n)])
            diagnosis.shares = {lost[0]: lost[1] / failures}
    elif obstacle := _obstacle(diagnosis):
        diagnosis.obstacle, diagnosis.reason = obstacle
    elif shares := _shares(diagnosis):
        diagnosis.cause, diagnosis.shares = next(iter(shares)), shares
        diagnosis.size = failure_rate(base) if diagnosis.cause == "step_errors" else diagnosis.gaps[diagnosis.cause]
    else:
        diagnosis.obstacle, diagnosis.reason = _why_not(diagnosis, failures)
    if diagnosis.cause == "inconclusive" and diagnosis.gaps:
        differing = max((gap.gained + gap.lost + 1) / (gap.n + 2) for gap in diagnosis.gaps.values())
        diagnosis.items_needed = items_needed(differing, tests)


def failure_rate(cell: CellScores) -> Share:
    right = cell.accuracy
    return replace(right, value=1 - right.value, low=1 - right.high, high=1 - right.low)


def _shares(diagnosis: Diagnosis) -> dict[str, float]:
    base, rungs = diagnosis.base, diagnosis.rungs
    failing = failure_rate(base).value
    if base.accuracy.value >= diagnosis.target and failing * base.n < _FEW_FAILURES:
        return {}
    shares = {}
    for name, (upper, _) in PARTS.items():
        if _is_a_cause(diagnosis, name):
            # Only what a control gains over every earlier one is its own.
            earlier = max(rungs[rung].accuracy.value for rung in LADDER[: LADDER.index(upper)])
            shares[name] = min(1.0, (rungs[upper].accuracy.value - earlier) / failing)
    if _leaves_the_steps_as_they_are(diagnosis) and (rest := 1 - sum(shares.values())) > 0.5:
        shares["step_errors"] = rest
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def _is_a_cause(diagnosis: Diagnosis, name: str) -> bool:
    """It must gain over every earlier control, however non-answers are scored; and its remedy must beat cot."""
    rungs, (upper, lower) = diagnosis.rungs, PARTS[name]

    def beats(one: str, other: str, scored: Callable[[CellScores], Rights] | None = None) -> bool:
        found = rungs[one].gap_over(rungs[other], scored)
        found = found and allowing_for_sharing(found, (rungs[one], rungs[other]), list(rungs.values()))
        return bool(found and found.value > 0 and found.p < ALPHA)

    remedy = "history" if name == "chunk_size" else "ssq"
    return (
        diagnosis.gaps[name].significant
        and all(beats(upper, earlier) for earlier in LADDER[: LADDER.index(upper)])
        and beats(upper, lower, lambda cell: cell.right | ~cell.answered)
        and beats(remedy, "cot")
    )


def _leaves_the_steps_as_they_are(diagnosis: Diagnosis) -> bool:
    """Whether every control is known to move neither the accuracy much, nor the error per step that it implies."""
    base, chance = diagnosis.base, diagnosis.base.facts.chance

    def risk(accuracy: float) -> float:
        return -log(min(1, (accuracy - chance) / (1 - chance))) if accuracy > chance else inf

    over_cot = [gap for rung in LADDER[1:] if (gap := diagnosis.rungs[rung].gap_over(base))]
    at_best = base.accuracy.value + max(gap.high for gap in (diagnosis.gaps["delta_sui"], *over_cot))
    return (
        exceeds(base.accuracy, chance, ALPHA / 50)
        and all(gap.low > -NEGLIGIBLE and gap.high < NEGLIGIBLE for gap in diagnosis.gaps.values())
        and risk(at_best) > _LEAST_RATIO * risk(base.accuracy.value)
        and not _non_answers_differ(diagnosis)
    )


def _non_answers_differ(diagnosis: Diagnosis) -> bool:
    pairs = [(diagnosis.rungs[upper], diagnosis.rungs[lower]) for upper, lower in PARTS.values()]
    gaps = [gap for ours, theirs in pairs if (gap := ours.gap_over(theirs, lambda cell: cell.answered))]
    return any(gap.p_holm < ALPHA / 5 for gap in holm(gaps))


def _why_not(diagnosis: Diagnosis, failures: int) -> tuple[str, str]:
    if diagnosis.base.accuracy.value >= diagnosis.target and failures < _FEW_FAILURES:
        return "few_failures", "the accuracy reaches the target, on too few items for its interval to do so"
    if _non_answers_differ(diagnosis):
        rates = [cell.non_answers for cell in diagnosis.rungs.values()]
        return "non_answers", f"non-answers range from {min(rates):.0%} to {max(rates):.0%} between the controls"
    if harmful := [name for name in PARTS if diagnosis.gaps[name].significant and diagnosis.gaps[name].value < 0]:
        return "harm", "no control is a significant gain over cot, and {} does worse than {}".format(*PARTS[harmful[0]])
    if any(diagnosis.gaps[name].significant for name in PARTS):
        return "few_items", "one control gains on another, but is not shown to beat a single chain as well"
    return "few_items", "no control is a significant gain, and none is known to leave the error per step as it is"


def _mostly(some: int, failures: int) -> bool:
    """Over half; but of a few failures, only where that is no accident."""
    return some > failures / 2 and (failures >= _FEW_FAILURES or exceeds(share(some, failures), 0.5, ALPHA))


def _obstacle(diagnosis: Diagnosis) -> tuple[str, str] | None:
    """What keeps the controls from being compared."""
    cells, template = list(diagnosis.rungs.values()), diagnosis.base.parsed.template
    if spoilt := [cell.condition for cell in cells if cell.spoilt]:
        return "cut_prompts", f"the server seems to have dropped parts of the prompts of {', '.join(spoilt)}"
    if missing := [rung for rung in LADDER if rung not in diagnosis.rungs]:
        names = [f"{rung}-{diagnosis.chunks or 'N'}{f'+{template}' if template else ''}" for rung in missing]
        return "missing_controls", f"controls are missing: {', '.join(names)}"
    if not {*PARTS, "delta_sui"} <= diagnosis.gaps.keys():
        return "missing_controls", "the controls have no items in common, or send the very same prompts"
    if not any(exceeds(cell.accuracy, cell.facts.chance, ALPHA / 2 / len(cells)) for cell in cells):
        return "chance", f"no condition is shown to beat chance ({cells[0].facts.chance:.0%}) on {cells[0].n} items"
    if (diagnosis.rungs["history"].mean("steps_in_reasoning") or 0) > 0.5:
        return "reasoning", "the steps lie in reasoning text, which the history does not hold"
    return None
