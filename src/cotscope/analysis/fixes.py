"""A model's fix for a task: the recipe that a search confirmed, or else a condition of a grid that is shown to help."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import isinf
from statistics import fmean
from typing import Any

from cotscope.analysis.scores import CellScores, ExperimentScores, Scores, cheapest
from cotscope.analysis.sharing import allowing_for_sharing
from cotscope.protocols import condition_of
from cotscope.scores import FixFacts, SearchFacts, Tried
from cotscope.search.sequential import SequentialTest
from cotscope.search.space import HIGHEST_TARGET, rows_for
from cotscope.statistics import ALPHA, Gap, Share, exceeds, holm, mean_gap, widened
from cotscope.tasks.carry import NOTES
from cotscope.tasks.each.keys import as_keys
from cotscope.tasks.each_form import Each

FOLDER = "reports/recipes"


@dataclass(frozen=True)
class Fix:
    """A way to solve a task, and how it did.

    `tokens` and `cost` are for one item. `confirmed` means by a search, on items that no choice saw.
    """

    recipe: str | None
    chunk_size: int
    votes: int
    template: str | None
    layout: str
    accuracy: float
    low: float
    high: float
    tokens: float | None
    cost: float | None
    items: int
    length: int
    target: float
    meets_target: bool
    confirmed: bool
    experiment: str
    condition: str | None = None
    memory: str | None = None
    """What its calls see of earlier ones. None for one plain call."""
    carry: dict[str, Any] | None = None
    """The keys of a carry that a model proposed, as a task file takes them."""
    rows_needed: int | None = None
    """About how many rows, or drawn items, would confirm it, where it is not confirmed and more could."""
    carry_name: str | None = None
    mean_length: float | None = None
    """Of the items that it was measured on, where they differ. `length` is then the longest."""
    each: str | None = None
    """The name of its form, where it asks for one result for each element."""
    echo: bool | None = None
    examples: int | None = None
    gap: tuple[float, float, float] | None = None
    """Where rows are elements: its accuracy minus that of one row a call, and the two ends of the interval."""
    proposed_each: dict[str, Any] | None = None
    """The keys of an `each` that a model proposed, as a task file takes them."""
    reasoning_tokens: float = 0
    """Those of its `tokens` that went into reasoning."""

    @property
    def is_one_call(self) -> bool:
        return self.memory in (None, "whole") and self.votes == 1


def recipe_of(scores: Scores, model: str, task: str, fix: Fix) -> dict[str, Any] | None:
    """The content of its file. Replies that were recorded elsewhere have no prompts to ship."""
    wanted = model, task, fix.experiment, fix.template, fix.layout, fix.carry_name, fix.each
    for one in scores.about.wordings:
        if (one.model, one.task, one.experiment, one.template, one.layout, one.carry, one.each) == wanted:
            measured = {
                name: getattr(fix, name) for name in ("length", "items", "accuracy", "low", "high", "confirmed")
            }
            policy = {"policy": fix.condition} if one.recipe["task"]["from"] == "conversation" else {}
            return one.recipe | policy | {"chunk_size": fix.chunk_size, "votes": fix.votes, "measured": measured}
    return None


def fix_of(scores: Scores, model: str, task: str, searches: list[SearchFacts]) -> Fix | None:
    """The recipe that was confirmed on the longest input. Only where no fix was searched for may a grid give one."""
    searched = fix_searches(searches)
    confirmed = (
        _from_search(search, facts, tried)
        for search, facts in searched
        for tried in facts.tried
        if tried.verdict == "confirmed"
    )
    fix = next(confirmed, None) if searched else _from_grids(scores, model, task)
    return fix and _with_its_file(scores, model, task, fix)


def best_of(scores: Scores, model: str, task: str, searches: list[SearchFacts]) -> Fix | None:
    """The best recipe that the search on the longest input found, for where none is confirmed.

    Recipes that reached the target on fresh items go first. Among them, or else among all, the lower bound decides.
    """
    for search, facts in fix_searches(searches)[:1]:
        hopeful = [one for one in facts.tried if one.accuracy >= facts.target and one.verdict == "open"]
        # A recipe that went on to fresh items stands by those, since it was chosen for doing well on the others.
        tested = list(map(_settings_of, facts.tried))
        untested = [one for one in facts.surveyed if _settings_of(one) not in tested]
        best = max(hopeful or [*facts.tried, *untested], key=lambda one: (one.low, one.accuracy), default=None)
        if best:
            items = SequentialTest(min(facts.target, HIGHEST_TARGET), 0).items_to_confirm(best.accuracy)
            needed = None if isinf(items) or best.gap else rows_for(items) if search.on_rows else int(items)
            fix = replace(_from_search(search, facts, best), rows_needed=needed)
            return _with_its_file(scores, model, task, fix)
    return None


def _settings_of(tried: Tried) -> dict[str, Any]:
    return tried.model_dump(include={"chunk_size", "votes", "template", "layout", "carry", "condition", "each"})


def _with_its_file(scores: Scores, model: str, task: str, fix: Fix) -> Fix:
    recipe = recipe_of(scores, model, task, fix)
    facts = scores.about.experiments[fix.experiment].tasks[task]
    if fix.each:
        is_proposed = recipe and facts.each_to_add
        keys = as_keys(Each.model_validate(recipe["task"]["each"])) if recipe and is_proposed else None
        fix = replace(fix, memory="each", proposed_each=keys)
    elif fix.condition and condition_of(fix.condition).protocol.policy:
        fix = replace(fix, memory=fix.condition)
    elif facts.words.in_checked_chunks:
        # A solver always has the checker, so one plain call is no recipe for it.
        if fix.condition and condition_of(fix.condition).protocol.plain:
            return fix
        fix = replace(fix, memory="state")
    elif fix.chunk_size < fix.length:
        fix = replace(fix, memory={None: facts.memory, NOTES: NOTES}.get(fix.carry_name, "carry"))
    if not recipe:
        return fix
    proposed = recipe["task"]["carry"] if fix.carry_name not in (None, NOTES) else None
    # A program that ships MODEL-TASK.json must never get a recipe that is short of its target.
    suffix = "json" if fix.meets_target else "best.json"
    return replace(fix, recipe=f"{FOLDER}/{_file_name(scores, model, task)}.{suffix}", carry=proposed)


def fix_searches(searches: list[SearchFacts]) -> list[tuple[SearchFacts, FixFacts]]:
    """The searches for a fix, that on the longest input first."""
    return sorted(((one, one.fix) for one in searches if one.fix), key=lambda pair: -pair[1].length)


def _file_name(scores: Scores, model: str, task: str) -> str:
    """`a-b` on `c` and `a` on `b-c` must not share a file."""
    alike = {(one.model, one.task) for one in scores.about.wordings if f"{one.model}-{one.task}" == f"{model}-{task}"}
    return f"{model}{'-' if len(alike) == 1 else '.'}{task}"


def _from_search(search: SearchFacts, facts: FixFacts, tried: Tried) -> Fix:
    figures = tried.model_dump(exclude={"mean_length", "verdict", "calls", "carry"})
    return Fix(
        None,
        **figures,
        length=facts.length,
        mean_length=None if tried.mean_length == facts.length else tried.mean_length,
        target=facts.target,
        meets_target=tried.verdict == "confirmed",
        confirmed=tried.verdict == "confirmed",
        carry_name=tried.carry,
        experiment=search.experiment,
    )


@dataclass
class _Candidate:
    """One condition, pooled over the lengths and experiments that have it in the same layout."""

    cells: dict[str, tuple[ExperimentScores, CellScores]] = field(default_factory=dict)
    gaps: dict[str, Gap] = field(default_factory=dict)

    @property
    def longest(self) -> tuple[ExperimentScores, CellScores]:
        return max(self.cells.values(), key=lambda pair: pair[1].mean("length") or 0)

    @property
    def accuracy(self) -> Share:
        return self.longest[1].accuracy


def _from_grids(scores: Scores, model: str, task: str) -> Fix | None:
    """The cheapest that is shown to meet the target at the longest length, or else the best shown to beat cot."""
    candidates: dict[tuple[str, str, str], _Candidate] = defaultdict(_Candidate)
    for experiment in scores.experiments:
        for cells in (cells for cells in experiment.places() if cells[0].place[:2] == (model, task)):
            for cell in (cell for cell in cells if cell.parsed.protocol.ships):
                one = candidates[cell.condition, cell.facts.layout, scores.pool_of(experiment.name)]
                if cell.length not in one.cells or cell.n > one.cells[cell.length][1].n:
                    one.cells[cell.length] = experiment, cell
                base = _plain(cell, cells)
                gap = cell.gap_over(base) if base else None
                if base and gap and (cell.length not in one.gaps or gap.n > one.gaps[cell.length].n):
                    one.gaps[cell.length] = allowing_for_sharing(gap, (cell, base), cells)
    longest = max((one.longest[1].mean("length") or 0 for one in candidates.values()), default=0)
    final = {one.longest[1]: one.longest[0] for one in candidates.values() if one.longest[1].mean("length") == longest}
    passing = [cell for cell, its in final.items() if exceeds(cell.accuracy, its.about.target, ALPHA / 2 / len(final))]
    best = cheapest(passing)
    if best:
        return _from_cell(final[best], best, meets_target=True)
    compared = [one for one in candidates.values() if one.gaps]
    tests = [(one, gap) for one in compared for gap in _tests(one)]
    shown = [
        one
        for (one, _), gap in zip(tests, holm([gap for _, gap in tests]), strict=True)
        if gap.significant and gap.value > 0
    ]
    # What helps at some lengths must be no harm at the longest, and a gain that ends at chance is no fix.
    helpful = [
        one
        for one in shown
        if getattr(one.gaps.get(one.longest[1].length), "value", 0) > 0
        and exceeds(one.accuracy, one.longest[1].facts.chance, ALPHA)
    ]
    return _from_cell(*max(helpful, key=lambda one: one.accuracy.low).longest, meets_target=False) if helpful else None


def _tests(one: _Candidate) -> list[Gap]:
    """At each length, and over all of them; a gap that was widened for shared prompts keeps its width there."""
    gaps = list(one.gaps.values())
    if len(gaps) < 2:
        return gaps
    pooled = mean_gap(gaps)
    variance = fmean(((gap.high - gap.low) / 3.92) ** 2 for gap in gaps) / len(gaps)
    return [*gaps, widened(pooled, variance - ((pooled.high - pooled.low) / 3.92) ** 2)]


def _plain(cell: CellScores, cells: list[CellScores]) -> CellScores | None:
    """The single chain that a condition must beat: in its own template, or else in none."""
    chains = {other.parsed.template: other for other in cells if other.parsed.protocol.plain and other is not cell}
    return chains.get(cell.parsed.template) or chains.get(None)


def _from_cell(experiment: ExperimentScores, cell: CellScores, meets_target: bool) -> Fix:
    accuracy = cell.accuracy
    mean_length, length = cell.mean("length"), cell.longest
    mean_elements, elements = cell.facts.elements or (mean_length, length)
    if not experiment.about.tasks[cell.task].words.in_checked_chunks:
        mean_length, length = mean_elements, elements
    size = elements if cell.parsed.chunks == 1 else cell.chunk_size(cell.parsed.chunks)
    return Fix(
        recipe=None,
        chunk_size=cell.parsed.turns or size,
        votes=1,
        template=cell.parsed.template,
        layout=cell.facts.layout,
        accuracy=accuracy.value,
        low=accuracy.low,
        high=accuracy.high,
        tokens=cell.tokens,
        cost=cell.facts.cost,
        items=cell.n,
        length=length,
        mean_length=None if mean_length == length else mean_length,
        target=experiment.about.target,
        meets_target=meets_target,
        confirmed=False,
        experiment=experiment.name,
        condition=cell.condition,
        reasoning_tokens=cell.facts.reasoning_tokens,
    )
