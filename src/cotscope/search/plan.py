"""What a search is likely to take, and the most that it can."""

from math import inf
from typing import NamedTuple

from cotscope.core.params import Price
from cotscope.core.replies import Message, estimate_prompt_tokens, estimate_tokens
from cotscope.protocols.loop import most_samples
from cotscope.protocols.recipe import Recipe
from cotscope.search import fix, horizon
from cotscope.search.in_study import Search
from cotscope.search.sequential import SequentialTest
from cotscope.study import Shard

# What searches took in simulation: chains for a horizon; and for a fix, calls on short inputs, and whole items in
# chunks of ten as a multiple of the fewest that can confirm the target.
_CHAINS, _SHORT_CALLS, _CONFIRMATIONS, _CHUNK = 170, 1200, 10, 10
_TOKENS_A_STEP, _TOKENS_AN_ANSWER = 12, 100


class SearchSize(NamedTuple):
    """The calls and tokens that a search takes."""

    calls: float
    prompt_tokens: float
    completion_tokens: float

    def within(self, room: tuple[float, float], price: Price | None) -> "SearchSize":
        """Cut down to what is left of a budget."""
        cost = price.of(*self[1:]) if price else 0
        share = min(1, max(0, room[0]) / max(1, self.calls), max(0, room[1]) / cost if 0 < cost < inf else 1)
        return SearchSize(*(share * amount if share else 0 for amount in self))


def size_of(search: Search, token_limit: float) -> tuple[SearchSize, SearchSize, list[Message]]:
    """The likely size, with a horizon near the experiment's length; the greatest; and a first prompt."""
    params, space = search.grid.designs[search.experiment].params, search.space(["flat", "numbered"])
    cell = search.cell(Recipe(search.wording), None if search.rows else space.length)
    problem = next(search.grid.problems(Shard(cell, 0, 1)))
    whole = problem.prompter.chat(problem.item.start, problem.whole.part)
    length = problem.task.length(problem.whole.part)
    a_step = estimate_tokens(problem.prompter.slot("list", problem.item.start, problem.whole.part)) / length
    fixed = max(0, estimate_prompt_tokens(whole) - a_step * length)

    def sized(*parts: tuple[float, float], at_limit: bool = False) -> SearchSize:
        """Each part is a number of calls, and their steps all together."""
        calls, steps = (sum(column) for column in zip((0, 0), *parts, strict=True))
        usual = calls * _TOKENS_AN_ANSWER if problem.task.is_conversation else _TOKENS_A_STEP * steps
        replies = calls * token_limit if at_limit else min(calls * token_limit, usual)
        return SearchSize(calls, fixed * calls + (a_step + 3 * at_limit) * steps, replies)

    likely, most, length = [], [], space.length
    if problem.task.has_checker:
        length = problem.task.steps_needed(problem.item.input) or length
    if "horizon" in params.search:
        chains = min(horizon.MOST_CHAINS + 100, search.rows or inf)
        likely.append((min(_CHAINS, chains), min(_CHAINS, chains) * length))
        most.append((chains, chains * (length if search.rows else params.max_length)))
    if "fix" in params.search:
        items = min(_CONFIRMATIONS * SequentialTest.fewest_for(space.test.target), 2 * (search.rows or inf))
        choosing = min(_SHORT_CALLS, space.choosing * length)
        likely += [
            (
                items * -(-length // min(_CHUNK, space.sizes[0])) if space.chunked or space.listed else items,
                items * length,
            ),
            (choosing, choosing * min(20, length)),
        ]
        each = (
            fix.MOST_WORDINGS
            * (space.test.most + fix.MOST_SAMPLED)
            * sum(map(most_samples, range(1, fix.MOST_VOTES + 1)))
        )
        most += [(each * -(-length // size), each * length) for size in space.sizes]
    return sized(*likely), sized(*most, at_limit=True), whole
