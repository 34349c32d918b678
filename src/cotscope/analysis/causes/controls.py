"""Evidence from the controls: conditions that each change one thing. docs/method/diagnosis.md lists the rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import inf, log

from cotscope.analysis.gaps import DELTA_SUI, gap_between
from cotscope.analysis.rules import CONTROLS, PARTS
from cotscope.analysis.scores import CellScores, ExperimentScores, cheapest
from cotscope.analysis.sharing import allowing_for_sharing
from cotscope.protocols import COT, PROTOCOLS, Condition
from cotscope.scores import KindWords
from cotscope.statistics import ALPHA, Gap, Rights, Share, exceeds, holm, mean_share, share

NEGLIGIBLE = 0.10
_FEW_FAILURES = 10
# For `step_errors`, no control may be able to cut the error per step to this share of cot's.
_LEAST_RATIO = 0.6


@dataclass
class Diagnosis:
    """The controls for one model, task, length, template and N, with what they explain by themselves."""

    experiment: str
    base: CellScores
    chunks: int | None
    target: float
    cells: dict[str, CellScores]
    """By protocol, those of `CONTROLS` that were run."""
    gaps: dict[str, Gap] = field(default_factory=dict)
    """By cause, with the whole under "delta_sui"."""
    cheapest: CellScores | None = None
    causes: "list[Cause]" = field(default_factory=list)
    obstacle: str | None = None
    """Why no cause can be named, where none can."""
    items_needed: int | None = None
    words: KindWords = field(default_factory=KindWords)

    @property
    def cause(self) -> str:
        """The first cause, or else `inconclusive`, or `none` where there is no fault to explain."""
        if self.causes:
            return self.causes[0].cause
        return "inconclusive" if self.obstacle else "none"

    @property
    def fails_with_history(self) -> bool:
        """Whether chunks with their history do worse than a single chain, so that old states are their fault alone."""
        return _history_harms(self) and not ("delta_sui" in self.gaps and _is_a_cause(self, "interference"))

    @property
    def filler_token_ratio(self) -> float | None:
        """Prompt tokens for each call under filler, over those under history."""
        rates = []
        for control in ("filler", "history"):
            cell = self.cells.get(control)
            tokens, calls = (cell.mean("prompt_tokens"), cell.mean("calls")) if cell else (None, None)
            if not tokens or not calls:
                return None
            rates.append(tokens / calls)
        return rates[0] / rates[1]


@dataclass(frozen=True)
class Cause:
    """A cause that is shown. `size` is its effect on `measure`, and `share` its part of the failures."""

    cause: str
    size: Gap | Share
    measure: str
    share: float
    method: str
    template: str | None
    layout: str
    length: str
    controls: Diagnosis | None = None
    """The controls that show it, unless probes do."""
    baseline: CellScores | None = None
    """For a conversation: the cell whose failures it explains."""


def controls_in(experiment: ExperimentScores) -> list[Diagnosis]:
    """An experiment's sets of controls, with no cause named yet."""
    return [one for cells in experiment.places() for one in _controls_among(experiment, cells)]


def shown_by_controls(controls: Diagnosis) -> list[Cause]:
    """The causes that these controls show, the largest first."""
    base = controls.base
    if base.has_cut_prompts or base.is_mostly_unread:
        return []
    setting = "controls", base.parsed.template, base.facts.layout, base.length, controls
    found = [*_failing_chains(controls)] if base.accuracy.low < controls.target else []
    if _history_harms(controls) and "interference" not in (name for name, *_ in found):
        history, filler = (controls.cells[name].accuracy.value for name in ("history", "filler"))
        found.append(("interference", controls.gaps["interference"], "accuracy", (filler - history) / (1 - history)))
    found.sort(key=lambda cause: -cause[3])
    chunked = controls.cells.get("ssq")
    if chunked and chunked.facts.chunks_that_show_start:
        afresh = share(chunked.facts.started_afresh, chunked.facts.chunks_that_show_start)
        # With two states, a model that guesses seems to start afresh half of the time.
        if exceeds(afresh, 0.5, ALPHA / 50):
            found.append(("ignores_state", afresh, "chunks that start afresh", afresh.value))
    return [Cause(name, size, measure, part, *setting) for name, size, measure, part in found]


def _failing_chains(controls: Diagnosis) -> Iterator[tuple[str, Gap | Share, str, float]]:
    """Why single chains fail: each cause with its size, the measure of that, and its share of the failures."""
    base = controls.base
    kinds, explained = base.failures, 0.0
    for name, kind in (("truncation", "cut_off"), ("format", "format")):
        # Of a log we do not know which form was asked for.
        if mostly(kinds[kind], kinds.total()) and not (kind == "format" and base.facts.is_recorded):
            explained = kinds[kind] / kinds.total()
            yield name, mean_share([Share(kinds[kind] / base.replies, 0, 1, base.n)]), "failure rate", explained
    if _why_not_comparable(controls) or _has_few_failures(controls):
        return
    right = base.accuracy
    failing = replace(right, value=1 - right.value, low=1 - right.high, high=1 - right.low)
    for name, (upper, _) in PARTS.items():
        if _is_a_cause(controls, name):
            # Only what a control gains over every earlier one is its own.
            earlier = max(controls.cells[one].accuracy.value for one in CONTROLS[: CONTROLS.index(upper)])
            own = min(1.0, (controls.cells[upper].accuracy.value - earlier) / failing.value)
            explained += own
            yield name, controls.gaps[name], "accuracy", own
    if explained < 0.5 and _leaves_the_steps_as_they_are(controls):
        yield "step_errors", failing, "failure rate", 1 - explained


def _history_harms(controls: Diagnosis) -> bool:
    """Whether the model fails with its history, where it does well with as much unrelated text.

    Single chains may be faultless, and a user who keeps the history must still be told.
    """
    gap = controls.gaps.get("interference")
    if not (gap and gap.significant and gap.value > 0) or _why_not_comparable(controls) not in (
        None,
        "missing_controls",
    ):
        return False
    history, filler = controls.cells["history"], controls.cells["filler"]
    return (
        filler.accuracy.value >= min(controls.target, controls.base.accuracy.value - NEGLIGIBLE / 2)
        and _beats(controls, "cot", "history")
        and _beats(controls, "filler", "history", lambda cell: cell.right | ~cell.answered)
        and (history.mean("steps_in_reasoning") or 0) <= 0.5
    )


def obstacle_of(controls: Diagnosis) -> str | None:
    """Why these controls show no cause. None where a single chain reaches the target."""
    if controls.base.accuracy.low >= controls.target:
        return None
    obstacle = _why_not_comparable(controls)
    if obstacle:
        return obstacle
    if _has_few_failures(controls):
        return "few_failures"
    if _non_answers_differ(controls):
        return "non_answers"
    harms = any(controls.gaps[name].significant and controls.gaps[name].value < 0 for name in PARTS)
    return "harm" if harms else "few_items"


def _controls_among(experiment: ExperimentScores, cells: list[CellScores]) -> Iterator[Diagnosis]:
    """One set for each template and N among the cells of a model, task and length; or the single chain alone."""
    target = experiment.about.target
    bases = {cell.parsed.template: cell for cell in cells if cell.parsed.protocol is COT}
    chunked = [cell.parsed for cell in cells if cell.parsed.protocol.name in CONTROLS[1:]]
    settings: list[tuple[str | None, int | None]]
    settings = list(dict.fromkeys((one.template, one.chunks) for one in chunked if one.template in bases))
    if not settings and bases:
        settings = [(None if None in bases else next(iter(bases)), None)]
    usable = [cell for cell in cells if cell.parsed.protocol.advisable]
    for template, chunks in settings:
        controls = Diagnosis(experiment.name, bases[template], chunks, target, {"cot": bases[template]})
        if task := experiment.about.tasks.get(cells[0].task):
            controls.words = task.words
        for name in CONTROLS[1:] if chunks else ():
            cell = experiment.get(*cells[0].place, Condition(PROTOCOLS[name], chunks or 1, template=template))
            if cell:
                controls.cells[name] = cell
        for name, pair in (PARTS | {"delta_sui": DELTA_SUI}).items():
            upper, lower = map(controls.cells.get, pair)
            if upper and lower and (gap := gap_between(experiment, upper, lower)):
                controls.gaps[name] = gap
        controls.cheapest = cheapest([cell for cell in usable if cell.accuracy.low >= target])
        yield controls


def _why_not_comparable(controls: Diagnosis) -> str | None:
    cells = list(controls.cells.values())
    if any(cell.has_cut_prompts for cell in cells):
        return "cut_prompts"
    if controls.base.is_mostly_unread:
        return "unread"
    if not {*PARTS, "delta_sui"} <= controls.gaps.keys():
        return "missing_controls"
    if not any(exceeds(cell.accuracy, cell.facts.chance, ALPHA / 2 / len(cells)) for cell in cells):
        return "chance"
    if (controls.cells["history"].mean("steps_in_reasoning") or 0) > 0.5:
        return "reasoning"
    return None


def _has_few_failures(controls: Diagnosis) -> bool:
    accuracy = controls.base.accuracy
    return accuracy.value >= controls.target and round((1 - accuracy.value) * accuracy.n, 9) < _FEW_FAILURES


def _is_a_cause(controls: Diagnosis, name: str) -> bool:
    """It must gain over every earlier control, however non-answers are scored; and its remedy must beat cot."""
    upper, lower = PARTS[name]
    remedy = "history" if name == "chunk_size" else "ssq"
    return (
        controls.gaps[name].significant
        and all(_beats(controls, upper, earlier) for earlier in CONTROLS[: CONTROLS.index(upper)])
        and _beats(controls, upper, lower, lambda cell: cell.right | ~cell.answered)
        and _beats(controls, remedy, "cot")
    )


def _beats(controls: Diagnosis, one: str, other: str, scored: Callable[[CellScores], Rights] | None = None) -> bool:
    cells = controls.cells
    gap = cells[one].gap_over(cells[other], scored)
    gap = gap and allowing_for_sharing(gap, (cells[one], cells[other]), list(cells.values()))
    return bool(gap and gap.value > 0 and gap.p < ALPHA)


def _leaves_the_steps_as_they_are(controls: Diagnosis) -> bool:
    """Whether every control is known to move neither the accuracy much, nor the error per step that it implies."""
    base, chance = controls.base, controls.base.facts.chance

    def risk(accuracy: float) -> float:
        return -log(min(1, (accuracy - chance) / (1 - chance))) if accuracy > chance else inf

    over_cot = [controls.cells[name].gap_over(base) for name in CONTROLS[1:]]
    at_best = base.accuracy.value + max(gap.high for gap in (controls.gaps["delta_sui"], *over_cot) if gap)
    return (
        exceeds(base.accuracy, chance, ALPHA / 50)
        and all(gap.low > -NEGLIGIBLE and gap.high < NEGLIGIBLE for gap in controls.gaps.values())
        and risk(at_best) > _LEAST_RATIO * risk(base.accuracy.value)
        and not _non_answers_differ(controls)
    )


def _non_answers_differ(controls: Diagnosis) -> bool:
    cells = controls.cells
    gaps = [cells[upper].gap_over(cells[lower], lambda cell: cell.answered) for upper, lower in PARTS.values()]
    return any(gap.p_holm < ALPHA / 5 for gap in holm([gap for gap in gaps if gap]))


def mostly(some: int, failures: int) -> bool:
    """Over half; but of a few failures, only where that is no accident."""
    return some > failures / 2 and (failures >= _FEW_FAILURES or exceeds(share(some, failures), 0.5, ALPHA))
