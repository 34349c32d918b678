"""A model's fix for a task: the recipe that a search confirmed, or else a condition of a grid that is shown to help."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import isinf
from statistics import fmean
from typing import Any

from cotscope.analysis.scores import CellScores, Scores, cheapest
from cotscope.analysis.sharing import allowing_for_sharing
from cotscope.analysis.ways import Way, way_of_cell, way_of_search
from cotscope.protocols import condition_of
from cotscope.scores import FixFacts, SearchFacts, Tried
from cotscope.search.sequential import SequentialTest
from cotscope.search.space import HIGHEST_TARGET, rows_for
from cotscope.statistics import ALPHA, Gap, exceeds, holm, mean_gap, widened
from cotscope.tasks.carry import NOTES
from cotscope.tasks.each.keys import as_keys
from cotscope.tasks.each_form import Each

FOLDER = "reports/recipes"


def recipe_of(scores: Scores, model: str, task: str, fix: Way) -> dict[str, Any] | None:
    """The content of its file. Replies that were recorded elsewhere have no prompts to ship."""
    wanted = model, task, fix.experiment, fix.template, fix.layout, fix.carry, fix.each
    for one in scores.about.wordings:
        if (one.model, one.task, one.experiment, one.template, one.layout, one.carry, one.each) == wanted:
            measured = {
                name: getattr(fix, name) for name in ("length", "items", "accuracy", "low", "high", "confirmed")
            }
            policy = {"policy": fix.condition} if condition_of(fix.condition or "").protocol.policy else {}
            return one.recipe | policy | {"chunk_size": fix.chunk_size, "votes": fix.votes, "measured": measured}
    return None


def fix_of(scores: Scores, model: str, task: str, searches: list[SearchFacts]) -> Way | None:
    """The recipe that was confirmed on the longest input. Only where no fix was searched for may a grid give one."""
    searched = fix_searches(searches)
    confirmed = (
        way_of_search(search, facts, tried)
        for search, facts in searched
        for tried in facts.tried
        if tried.verdict == "confirmed"
    )
    fix = next(confirmed, None) if searched else _from_grids(scores, model, task)
    return fix and _with_its_file(scores, model, task, fix)


def best_of(scores: Scores, model: str, task: str, searches: list[SearchFacts]) -> Way | None:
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
            fix = way_of_search(search, facts, best)
            fix.rows_needed = needed
            return _with_its_file(scores, model, task, fix)
    return None


def _settings_of(tried: Tried) -> dict[str, Any]:
    return tried.model_dump(include={"chunk_size", "votes", "template", "layout", "carry", "condition", "each"})


def _with_its_file(scores: Scores, model: str, task: str, fix: Way) -> Way:
    """Fill in what it hands on, what a model proposed for it, and the name of its recipe."""
    recipe, protocol = recipe_of(scores, model, task, fix), condition_of(fix.condition or "").protocol
    facts = scores.about.experiments[fix.experiment].tasks[task]
    if fix.each:
        fix.memory = "each"
    elif protocol.policy:
        fix.memory = fix.condition
    elif facts.words.chunk_unit:
        # No chunk size is sure to hold a whole input, so one plain call is no recipe.
        if protocol.plain:
            return fix
        fix.memory = "state"
    elif fix.chunk_size < fix.length:
        fix.memory = {None: facts.memory, NOTES: NOTES}.get(fix.carry, "carry")
    if recipe:
        # A program that ships MODEL-TASK.json must never get a recipe that is short of its target.
        fix.recipe = f"{FOLDER}/{_file_name(scores, model, task)}.{'json' if fix.meets_target else 'best.json'}"
        if fix.carry not in (None, NOTES):
            fix.proposed_carry = recipe["task"]["carry"]
        if fix.each and facts.each_to_add:
            fix.proposed_each = as_keys(Each.model_validate(recipe["task"]["each"]))
    return fix


def fix_searches(searches: list[SearchFacts]) -> list[tuple[SearchFacts, FixFacts]]:
    """The searches for a fix, that on the longest input first."""
    return sorted(((one, one.fix) for one in searches if one.fix), key=lambda pair: -pair[1].length)


def _file_name(scores: Scores, model: str, task: str) -> str:
    """`a-b` on `c` and `a` on `b-c` must not share a file."""
    alike = {(one.model, one.task) for one in scores.about.wordings if f"{one.model}-{one.task}" == f"{model}-{task}"}
    return f"{model}{'-' if len(alike) == 1 else '.'}{task}"


@dataclass
class _Candidate:
    """One condition, pooled over the lengths and experiments that have it in the same layout."""

    cells: dict[str, CellScores] = field(default_factory=dict)
    gaps: dict[str, Gap] = field(default_factory=dict)

    @property
    def longest(self) -> CellScores:
        return max(self.cells.values(), key=lambda cell: cell.mean("length") or 0)


def _from_grids(scores: Scores, model: str, task: str) -> Way | None:
    """The cheapest that is shown to meet the target at the longest length, or else the best shown to beat cot."""
    candidates: dict[tuple[str, str, str], _Candidate] = defaultdict(_Candidate)
    for experiment in scores.experiments:
        for cells in (cells for cells in experiment.places() if cells[0].place[:2] == (model, task)):
            for cell in (cell for cell in cells if cell.parsed.protocol.ships):
                one = candidates[cell.condition, cell.facts.layout, scores.pool_of(experiment.name)]
                if cell.length not in one.cells or cell.n > one.cells[cell.length].n:
                    one.cells[cell.length] = cell
                base = _plain(cell, cells)
                gap = cell.gap_over(base) if base else None
                if base and gap and (cell.length not in one.gaps or gap.n > one.gaps[cell.length].n):
                    one.gaps[cell.length] = allowing_for_sharing(gap, (cell, base), cells)
    longest = max((one.longest.mean("length") or 0 for one in candidates.values()), default=0)
    final = [one.longest for one in candidates.values() if one.longest.mean("length") == longest]
    passing = [
        cell
        for cell in final
        if exceeds(cell.accuracy, scores.experiment_of(cell).about.target, ALPHA / 2 / len(final))
    ]
    best = cheapest(passing)
    if best:
        return _fix_of_cell(scores, best, meets_target=True)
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
        if getattr(one.gaps.get(one.longest.length), "value", 0) > 0
        and exceeds(one.longest.accuracy, one.longest.facts.chance, ALPHA)
    ]
    best = max((one.longest for one in helpful), key=lambda cell: cell.accuracy.low, default=None)
    return _fix_of_cell(scores, best, meets_target=False) if best else None


def _fix_of_cell(scores: Scores, cell: CellScores, meets_target: bool) -> Way:
    """A recipe's length is counted in the elements that it cuts, whatever unit the rows' lengths have."""
    fix = way_of_cell(scores, cell)
    fix.meets_target = meets_target
    if cell.facts.elements and not scores.experiment_of(cell).about.tasks[cell.task].words.chunk_unit:
        mean, fix.length = cell.facts.elements
        fix.mean_length = None if mean == fix.length else mean
    return fix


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
