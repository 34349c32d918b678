"""The chains and the recipes that an experiment's searches tried."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from cotscope.report.tables.table import Table, listing
from cotscope.scores import SearchFacts
from cotscope.statistics import Share, share


def tables(searches: Sequence[SearchFacts]) -> list[Table]:
    return [table for table in (_chains(searches), _recipes(searches)) if table.rows]


def _chains(searches: Sequence[SearchFacts]) -> Table:
    rows = []
    for search in searches:
        for length, same in groupby(sorted(search.chains or (), key=attrgetter("length")), attrgetter("length")):
            chains = list(same)
            row = {"model": search.model, "task": search.task, "length": str(length), "n": len(chains)}
            rows.append(row | {"accuracy": share(sum(chain.right for chain in chains), len(chains))})
    caption = (
        "The search chose these lengths as it went. The horizon also counts any chains that the study's other "
        "conditions asked in the same words. Brackets hold 95% Wilson intervals."
    )
    return listing("chains", "The chains that the search ran", caption, rows, stub=3)


def _recipes(searches: Sequence[SearchFacts]) -> Table:
    has_memories = any(
        one.carry or one.condition or one.each for search in searches if search.fix for one in search.fix.tried
    )
    rows = [
        {"model": search.model, "task": search.task, "length": str(search.fix.length), "chunk size": one.chunk_size}
        | {"votes": one.votes, "template": one.template, "layout": one.layout}
        | ({"memory": one.carry or one.condition or one.each} if has_memories else {})
        | {"verdict": one.verdict}
        | {"n": one.items, "accuracy": Share(one.accuracy, one.low, one.high, one.items)}
        | {"calls": one.calls, "tokens": round(one.tokens or 0), "dollars": f"{one.cost:.3g}" if one.cost else None}
        for search in searches
        if search.fix
        for one in search.fix.tried
    ]
    spent = [
        f"{one.calls:,} calls" + (f" and ${one.cost:,.2f}" if one.cost else "") + f" on {one.model}, {one.task}"
        for one in searches
    ]
    caption = (
        "In the order tried, each on items that no choice had seen. Brackets hold 95% intervals that hold wherever the "
        f"sequential test stops. Calls, tokens and dollars are for one item. The search took {'; '.join(spent)}."
    )
    return listing("recipes", "The recipes tried", caption, rows, stub=8 if has_memories else 7)
