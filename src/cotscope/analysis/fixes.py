"""A model's fix for a task: the recipe that a search confirmed, or else a condition of a grid that is shown to help."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from cotscope.analysis.advice import elements_per_chunk
from cotscope.analysis.scores import CellScores, ExperimentScores, Scores
from cotscope.analysis.sharing import allowing_for_sharing
from cotscope.core.scores import FixFacts, SearchFacts, Tried
from cotscope.core.statistics import ALPHA, Gap, Share, exceeds, holm, mean_gap, widened
from cotscope.protocols import COT, SSQ

FOLDER = "reports/recipes"


@dataclass(frozen=True)
class Fix:
    """`tokens` and `cost` are for one item. `confirmed` means by a search, on items that no choice saw."""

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


def recipe_of(scores: Scores, model: str, task: str, fix: Fix) -> dict[str, Any] | None:
    """The content of its file. Replies that were recorded elsewhere have no prompts to ship."""
    for one in scores.about.wordings:
        if (one.model, one.task, one.experiment, one.template, one.layout) == (
            model,
            task,
            fix.experiment,
            fix.template,
            fix.layout,
        ):
            measured = {
                name: getattr(fix, name) for name in ("length", "items", "accuracy", "low", "high", "confirmed")
            }
            return one.recipe | {"chunk_size": fix.chunk_size, "votes": fix.votes, "measured": measured}
    return None


def fix_of(scores: Scores, model: str, task: str) -> tuple[Fix | None, list[str], list[str]]:
    """With why a search found none, and what else a reader should know. The search for the longest input counts."""
    searches = [one for one in scores.about.searches if (one.model, one.task) == (model, task)]
    fixes = sorted(((one, one.fix) for one in searches if one.fix), key=lambda pair: -pair[1].length)
    confirmed = (
        _from_search(search, facts, tried)
        for search, facts in fixes
        for tried in facts.tried
        if tried.verdict == "confirmed"
    )
    fix = next(confirmed, None) or (None if fixes else _from_grids(scores, model, task))
    shortfall = [note for search, facts in fixes[:1] for note in _shortfall(search, facts)]
    notes = [note for search, facts in fixes[:1] for note in _search_notes(search, facts)]
    notes += [
        "The search's budget ran out before it had settled the horizon."
        for one in searches
        if one.exhausted and not one.fix
    ]
    if fix and recipe_of(scores, model, task, fix):
        fix = replace(fix, recipe=f"{FOLDER}/{_file_name(scores, model, task)}.json")
    return fix, shortfall, list(dict.fromkeys(notes))


def _file_name(scores: Scores, model: str, task: str) -> str:
    """`a-b` on `c` and `a` on `b-c` must not share a file."""
    alike = {(one.model, one.task) for one in scores.about.wordings if f"{one.model}-{one.task}" == f"{model}-{task}"}
    return f"{model}{'-' if len(alike) == 1 else '.'}{task}"


def how(recipe: Fix | Tried, length: int) -> str:
    parts = ["number the elements"] * (recipe.layout == "numbered")
    parts += [f'use the step template "{recipe.template}"'] * bool(recipe.template)
    each = f"{recipe.chunk_size}{'' if recipe.layout == 'numbered' else ' element' + 's' * (recipe.chunk_size > 1)}"
    parts.append("send the whole input in one call" if recipe.chunk_size >= length else f"send {each} a call")
    parts += [f"sample until one result leads by {recipe.votes}"] * (recipe.votes > 1)
    return ", ".join(parts[:-1]) + " and " * (len(parts) > 1) + parts[-1]


def _from_search(search: SearchFacts, facts: FixFacts, tried: Tried) -> Fix:
    figures = tried.model_dump(exclude={"verdict", "calls"})
    return Fix(
        None,
        **figures,
        length=facts.length,
        target=facts.target,
        meets_target=True,
        confirmed=True,
        experiment=search.experiment,
    )


def _search_notes(search: SearchFacts, facts: FixFacts) -> Iterator[str]:
    if facts.steered:
        yield facts.steered
    if facts.largest_chunk and facts.largest_chunk < facts.length:
        yield f"The search tried no chunk larger than {facts.largest_chunk:,}, which max_chunk sets."
    if search.skipped:
        yield f"The search left out {search.skipped:,} items, whose requests keep failing."


def _shortfall(search: SearchFacts, facts: FixFacts) -> Iterator[str]:
    target = f"{100 * facts.target:g}%"
    if any(tried.verdict == "confirmed" for tried in facts.tried):
        return
    if facts.items_needed:
        yield f"There are too few rows to confirm a target of {target}: that takes {facts.items_needed:,} or more."
    elif facts.exhausted:
        calls = facts.further_calls or 0
        price = f", or ${calls * search.cost / search.calls:,.2f}" if search.cost and search.calls else ""
        yield (
            f"The search's budget ran out before a recipe reached {target}. Going on would take roughly {calls:,} "
            f"more calls{price}."
        )
    else:
        yield f"Nothing that was tried reaches your target of {target} at length {facts.length}."
    if best := max(facts.tried, key=lambda tried: (tried.low, tried.accuracy), default=None):
        short = f", {100 * (facts.target - best.accuracy):.0f} points short" if best.accuracy < facts.target else ""
        yield (
            f"The best so far is to {how(best, facts.length)}: {best.accuracy:.0%} right ({100 * best.low:.0f} to "
            f"{100 * best.high:.0f}) on {best.items:,} items{short}."
        )
    if facts.systematic:
        yield f"Votes cannot mend it: about {facts.systematic:.0%} of its errors come back in sample after sample."
    if facts.single_steps is not None and facts.single_steps < 0.3:
        yield (
            "Even one element a call fails. The answer may not be a state that the next chunk can go on from: an "
            "average, say, needs its sum and its count. Ask for the whole state instead."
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
            for cell in (cell for cell in cells if cell.parsed.protocol in (COT, SSQ)):
                one = candidates[cell.condition, cell.facts.layout, experiment.name * experiment.about.stands_apart]
                if cell.length not in one.cells or cell.n > one.cells[cell.length][1].n:
                    one.cells[cell.length] = experiment, cell
                if (
                    (base := _plain(cell, cells))
                    and (gap := cell.gap_over(base))
                    and gap.n > getattr(one.gaps.get(cell.length), "n", 0)
                ):
                    one.gaps[cell.length] = allowing_for_sharing(gap, (cell, base), cells)
    longest = max((one.longest[1].mean("length") or 0 for one in candidates.values()), default=0)
    final = [one for one in candidates.values() if one.longest[1].mean("length") == longest]
    if passing := [one for one in final if exceeds(one.accuracy, one.longest[0].about.target, ALPHA / 2 / len(final))]:
        return _from_cell(*min(passing, key=lambda one: _price(one.longest[1])).longest, meets_target=True)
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
    chains = {other.parsed.template: other for other in cells if other.parsed.protocol is COT and other is not cell}
    return chains.get(cell.parsed.template) or chains.get(None)


def _price(cell: CellScores) -> float:
    return cell.facts.cost or cell.tokens or cell.mean("calls") or 0


def _from_cell(experiment: ExperimentScores, cell: CellScores, meets_target: bool) -> Fix:
    length, accuracy = int(cell.columns["length"].max()), cell.accuracy
    size = length if cell.parsed.chunks == 1 else elements_per_chunk(cell, cell.parsed.chunks)
    return Fix(
        recipe=None,
        chunk_size=size,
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
        target=experiment.about.target,
        meets_target=meets_target,
        confirmed=False,
        experiment=experiment.name,
        condition=cell.condition,
    )
