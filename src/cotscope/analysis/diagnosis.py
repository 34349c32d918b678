"""Why a model fails: the first rule that fits gives the cause. docs/diagnosis.md lists the rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.core.statistics import ALPHA, Gap, Share, exceeds, holm, items_needed, share
from cotscope.protocols import COT, PROTOCOLS, Condition

LADDER = ("cot", "history", "filler", "ssq")
# Each rung over the one before it. The three add up to Δ_SUI.
PARTS = {"chunk_size": ("history", "cot"), "interference": ("filler", "history"), "context_length": ("ssq", "filler")}
NEGLIGIBLE = 0.10
_FEW_FAILURES = 10
_NON_ANSWER_SPREAD = 0.05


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
    items_needed: int | None = None
    cheapest: CellScores | None = None
    best: CellScores | None = None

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
                diagnosis.gaps[name] = found_gap
        diagnosis.cheapest = cheapest_passing(cells, target)
        diagnosis.best = max(_usable(cells), key=lambda cell: cell.accuracy.value)
        yield diagnosis


def _decide(diagnosis: Diagnosis, tests: int) -> None:
    base = diagnosis.base
    failures = base.n - base.outcomes["correct"]
    cut_off, unparsed = base.outcomes["truncated"] + base.outcomes["too_long"], base.outcomes["unparsed"]
    parts = {name: gap for name, gap in diagnosis.gaps.items() if name in PARTS}
    found = {name: gap for name, gap in parts.items() if gap.significant and gap.value > 0}
    if base.accuracy.low >= diagnosis.target:
        diagnosis.cause, diagnosis.size = "none", base.accuracy
    elif not base.spoilt and _mostly(cut_off, failures):
        diagnosis.cause, diagnosis.size = "truncation", share(cut_off, base.n)
    elif not base.spoilt and _mostly(unparsed, failures):
        diagnosis.cause, diagnosis.size = "format", share(unparsed, base.n)
    elif obstacle := _obstacle(diagnosis):
        diagnosis.obstacle, diagnosis.reason = obstacle
    elif found:
        diagnosis.cause, diagnosis.size = max(found.items(), key=lambda part: part[1].value)
    elif base.accuracy.value >= diagnosis.target and failures < _FEW_FAILURES:
        diagnosis.obstacle = "few_failures"
        diagnosis.reason = "the accuracy reaches the target, on too few items for its interval to do so"
    elif all(gap.low > -NEGLIGIBLE and gap.high < NEGLIGIBLE for gap in parts.values()):
        diagnosis.cause, diagnosis.size = "step_errors", share(failures, base.n)
    elif harmful := [name for name, gap in parts.items() if gap.significant]:
        diagnosis.obstacle = "harm"
        diagnosis.reason = "no control is a significant gain, and {} does worse than {}".format(*PARTS[harmful[0]])
    else:
        diagnosis.obstacle = "few_items"
        diagnosis.reason = "no control is a significant gain, and not every gap is known to lie within 10 points"
    if diagnosis.cause == "inconclusive" and diagnosis.gaps:
        differing = max((gap.gained + gap.lost + 1) / (gap.n + 2) for gap in diagnosis.gaps.values())
        diagnosis.items_needed = items_needed(differing, tests)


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
    if not PARTS.keys() <= diagnosis.gaps.keys():
        return "missing_controls", "the controls have no items in common"
    if not any(exceeds(cell.accuracy, cell.facts.chance, ALPHA / 2 / len(cells)) for cell in cells):
        return "chance", f"no condition is shown to beat chance ({cells[0].facts.chance:.0%}) on {cells[0].n} items"
    rates = [cell.non_answers for cell in cells]
    if max(rates) - min(rates) > _NON_ANSWER_SPREAD + 1e-9:
        return "non_answers", f"non-answers range from {min(rates):.0%} to {max(rates):.0%} between the controls"
    if (diagnosis.rungs["history"].mean("steps_in_reasoning") or 0) > 0.5:
        return "reasoning", "the steps lie in reasoning text, which the history does not hold"
    return None
