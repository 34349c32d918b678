"""What the user runs today, on items like those that the fix was measured on."""

from dataclasses import dataclass

from cotscope.analysis.scores import CellScores
from cotscope.protocols import condition_of
from cotscope.scores import SearchFacts, Tried


@dataclass(frozen=True)
class Today:
    """The `baseline` of answers.json. `tokens` and `cost` are for one item, and `length` is of the longest."""

    condition: str
    accuracy: float
    low: float
    high: float
    tokens: float | None
    cost: float | None
    items: int
    length: int
    reasoning_tokens: float = 0


def today_of(
    named: list[CellScores], plain: CellScores | None, searches: list[SearchFacts], length: int | None
) -> Today | None:
    """A baseline that the user has `named` comes first, and then whatever measured one plain call on most items.

    `named` has that baseline's cells, the longest first. `plain` is a cell of plain calls, and `length` that of the
    fix's items.
    """
    if named:
        return _of_cell(next((cell for cell in named if cell.longest == length), named[0]))
    found = [today for search in searches for today in _in_search(search, length)]
    if plain and (not found or length in (None, plain.longest)):
        found.append(_of_cell(plain))
    return max(found, key=lambda today: today.items, default=None)


def _of_cell(cell: CellScores) -> Today:
    return Today(
        cell.condition,
        cell.accuracy.value,
        cell.accuracy.low,
        cell.accuracy.high,
        cell.tokens,
        cell.facts.cost,
        cell.n,
        cell.longest,
        cell.facts.reasoning_tokens,
    )


def _in_search(search: SearchFacts, length: int | None) -> list[Today]:
    facts = search.fix
    if not facts or length not in (None, facts.length):
        return []

    def is_plain(one: Tried) -> bool:
        if one.condition:
            return condition_of(one.condition).protocol.plain
        is_own = (one.template, one.layout) == (search.template, search.layout) and not one.each
        return is_own and one.votes == 1 and one.chunk_size >= facts.length

    plain = [facts.baseline] if facts.baseline else list(filter(is_plain, [*facts.tried, *facts.surveyed]))
    name = f"cot+{search.template}" if search.template else "cot"
    return [
        Today(
            one.condition or name,
            one.accuracy,
            one.low,
            one.high,
            one.tokens,
            one.cost,
            one.items,
            facts.length,
            one.reasoning_tokens,
        )
        for one in plain
    ]
