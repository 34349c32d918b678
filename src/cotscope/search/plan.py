"""What a search is likely to take, and the most that it can."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from cotscope.core.params import Price
from cotscope.core.replies import Message, estimate_prompt_tokens, estimate_tokens
from cotscope.core.scores import ChainOutcome
from cotscope.protocols.loop import most_samples
from cotscope.protocols.problem import Problem
from cotscope.protocols.recipe import Recipe
from cotscope.search import fix, horizon
from cotscope.search.in_study import Search
from cotscope.search.sequential import SequentialTest
from cotscope.search.survival import fit_horizon
from cotscope.study import Shard

# What searches took in simulation: chains for a horizon; and for a fix, calls on short inputs, and whole items in
# chunks of ten as a multiple of the fewest that can confirm the target.
_CHAINS, _SHORT_CALLS, _CONFIRMATIONS, _CHUNK = 170, 1200, 10, 10
# The same two, where a task has only its own rows.
_ROWS, _SHORT_CALLS_ON_ROWS = 450, 200
_TOKENS_A_STEP, _TOKENS_AN_ANSWER = 12, 100
# Fewer chains than this say too little about the horizon.
_FEWEST_CHAINS = 12
# One call is taken to meet the target where the horizon is this many times the length.
_AMPLE = 4


class ReplySize(NamedTuple):
    """The tokens that a model writes in any call, and those that each element adds."""

    a_call: float
    a_step: float


def reply_size_in(problems: Sequence[Problem]) -> ReplySize | None:
    """A straight line through the replies that these problems have had. None where the server counted none."""
    calls = [(one.task.length(call.chunk.part), call.reply.completion_tokens) for one in problems for call in one.calls]
    counted = [(steps, tokens) for steps, tokens in calls if steps and tokens]
    if not counted:
        return None
    steps, tokens = np.array(counted, dtype=float).T
    most = float(tokens.mean() / steps.mean())
    a_step = float(np.clip(np.polyfit(steps, tokens, 1)[0], 0, most)) if np.ptp(steps) else most
    return ReplySize(float(tokens.mean() - a_step * steps.mean()), a_step)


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


def size_of(
    search: Search, token_limit: float, reply: ReplySize | None, chains: Sequence[ChainOutcome]
) -> tuple[SearchSize, SearchSize, list[Message]]:
    """The likely size, the greatest, and a first prompt.

    `reply` and `chains` are what is known so far. Without chains, the horizon is taken to be near the length.
    """
    params, space = search.grid.designs[search.experiment].params, search.space(["flat", "numbered"])
    cell = search.cell(Recipe(search.wording), None if search.rows else space.length)
    problem = next(search.grid.problems(Shard(cell, 0, 1)))
    whole = problem.prompter.chat(problem.item.start, problem.whole.part)
    length = problem.task.length(problem.whole.part)
    a_step = estimate_tokens(problem.prompter.slot("list", problem.item.start, problem.whole.part)) / length
    fixed = max(0, estimate_prompt_tokens(whole) - a_step * length)

    guess = ReplySize(_TOKENS_AN_ANSWER, 0) if problem.task.is_conversation else ReplySize(0, _TOKENS_A_STEP)
    written = reply or guess

    def sized(*parts: tuple[float, float], at_limit: bool = False) -> SearchSize:
        """Each part is a number of calls, and their steps all together."""
        calls, steps = (sum(column) for column in zip((0, 0), *parts, strict=True))
        usual = written.a_call * calls + written.a_step * steps
        replies = calls * token_limit if at_limit else min(calls * token_limit, usual)
        return SearchSize(calls, fixed * calls + (a_step + 3 * at_limit) * steps, replies)

    likely, most, length = [], [], space.length
    if problem.task.has_checker:
        length = problem.task.steps_needed(problem.item.input) or length
    fit = fit_horizon(chains, search.luck) if len(chains) >= _FEWEST_CHAINS else None
    usual_length = float(np.mean([chain.length for chain in chains])) if search.rows and chains else length
    if "horizon" in params.search:
        most_chains = min(horizon.MOST_CHAINS + 100, search.rows or inf)
        likely_chains = min(_ROWS if search.rows else _CHAINS, most_chains)
        if fit and not search.rows:
            likely.append(horizon.likely_size(fit, params.max_length))
        else:
            likely.append((likely_chains, likely_chains * usual_length))
        most.append((most_chains, most_chains * (length if search.rows else params.max_length)))
    if "fix" in params.search:
        fewest = SequentialTest.fewest_for(space.test.target)
        items = min(_CONFIRMATIONS * fewest, 2 * (search.rows or inf))
        choosing = min(_SHORT_CALLS_ON_ROWS if search.rows else _SHORT_CALLS, space.choosing * length)
        chunks = -(-usual_length // min(_CHUNK, space.sizes[0])) if space.chunked or space.listed else 1
        if fit and fit.length >= _AMPLE * usual_length:
            likely.append((2 * fewest, 2 * fewest * usual_length))
        else:
            likely += [(items * chunks, items * usual_length), (choosing, choosing * min(20, length))]
        each = (
            fix.MOST_WORDINGS
            * (space.test.most + fix.MOST_SAMPLED)
            * sum(map(most_samples, range(1, fix.MOST_VOTES + 1)))
        )
        most += [(each * -(-length // size), each * length) for size in space.sizes]
    return sized(*likely), sized(*most, at_limit=True), whole
