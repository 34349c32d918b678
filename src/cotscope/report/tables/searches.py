"""The recipes that an experiment's searches tried."""

from collections.abc import Sequence

from cotscope.core.scores import SearchFacts
from cotscope.core.statistics import Share
from cotscope.report.tables.table import Table, listing


def tables(searches: Sequence[SearchFacts]) -> list[Table]:
    has_memories = any(one.carry or one.condition for search in searches if search.fix for one in search.fix.tried)
    rows = [
        {"model": search.model, "task": search.task, "length": str(search.fix.length), "chunk size": one.chunk_size}
        | {"votes": one.votes, "template": one.template, "layout": one.layout}
        | ({"memory": one.carry or one.condition} if has_memories else {})
        | {"verdict": one.verdict}
        | {"n": one.items, "accuracy": Share(one.accuracy, one.low, one.high, one.items)}
        | {"calls": one.calls, "tokens": round(one.tokens), "dollars": one.cost and f"{one.cost:.3g}"}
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
    return [listing("recipes", "The recipes tried", caption, rows, stub=8 if has_memories else 7)] if rows else []
