"""What the user runs today, on items like those that the fix was measured on."""

from cotscope.analysis.scores import CellScores, Scores, middle
from cotscope.analysis.ways import Way, way_of_cell, way_of_search
from cotscope.protocols import condition_of
from cotscope.scores import ChainOutcome, SearchFacts, Tried
from cotscope.statistics import share


def baseline_cells(scores: Scores, model: str, task: str) -> list[CellScores]:
    """Those of a baseline that an experiment names, or else a conversation's `whole`. The longest comes first."""
    cells = scores.cells_of(model, task)
    named = [cell for cell in cells if cell.condition == scores.experiment_of(cell).about.baseline]
    found = named or [cell for cell in cells if cell.parsed.protocol.plain and cell.parsed.protocol.policy]
    found.sort(key=lambda cell: (-(cell.mean("length") or 0), -cell.n))
    # A cell that two experiments share counts once.
    by_length = {cell.length: cell for cell in reversed(found) if cell.condition == found[0].condition}
    return [cell for cell in found if cell in by_length.values()]


def today_of(scores: Scores, model: str, task: str, length: int | None, layout: str | None) -> Way | None:
    """A baseline that the user has named comes first, and then whatever measured one plain call on most items.

    `length` is that of the fix's items, and `layout` that of the chains whose failures are explained.
    """
    if named := [way_of_cell(scores, cell) for cell in baseline_cells(scores, model, task)]:
        return next((way for way in named if way.length == length), named[0])
    searches = [one for one in scores.about.searches if (one.model, one.task) == (model, task)]
    found = [way for search in searches for way in _in_search_for_a_fix(search, length)]
    if cell := _plain_cell(scores.cells_of(model, task), length, layout):
        plain = way_of_cell(scores, cell)
        found += [plain] if not found or length in (None, plain.length) else []
    found = found or [_of_chains(scores, one, one.chains) for one in searches if one.chains and one.on_rows]
    return max(found, key=lambda way: way.items, default=None)


def _plain_cell(cells: list[CellScores], length: int | None, layout: str | None) -> CellScores | None:
    """The single chains in `layout`: at `length` if there are any, or else at the longest."""
    chains = [one for one in cells if one.parsed.protocol.plain and one.parsed.template in (None, "correct")]
    chains = [one for one in chains if one.facts.layout == layout] or chains
    chains = [one for one in chains if one.length == str(length)] or chains
    return max(chains, key=lambda cell: (middle(cell.length), cell.n), default=None)


def _in_search_for_a_fix(search: SearchFacts, length: int | None) -> list[Way]:
    facts = search.fix
    if not facts or length not in (None, facts.length):
        return []

    def is_plain(one: Tried) -> bool:
        if one.condition:
            return condition_of(one.condition).protocol.plain
        is_own = (one.template, one.layout) == (search.template, search.layout) and not one.each
        return is_own and one.votes == 1 and one.chunk_size >= facts.length

    plain = [facts.baseline] if facts.baseline else list(filter(is_plain, [*facts.tried, *facts.surveyed]))
    return [way_of_search(search, facts, one) for one in plain]


def _of_chains(scores: Scores, search: SearchFacts, chains: list[ChainOutcome]) -> Way:
    """A search for the horizon does not choose the lengths of a task's own rows, so its chains give an accuracy too.

    Their lengths may be counted in steps, so none is given.
    """
    right = share(sum(chain.right for chain in chains), len(chains))
    return Way(
        **search.model_dump(include={"experiment", "template", "layout"}),
        chunk_size=0,
        length=0,
        target=scores.about.experiments[search.experiment].target,
        items=right.n,
        accuracy=right.value,
        low=right.low,
        high=right.high,
    )
