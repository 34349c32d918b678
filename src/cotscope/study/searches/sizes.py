"""What a search is likely to take, and the most that it can."""

from collections.abc import Sequence
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from cotscope.kinds import kind_of
from cotscope.kinds.base import ANSWER_TOKENS
from cotscope.messages import Message, estimate_prompt_tokens, estimate_tokens
from cotscope.params.model import Price
from cotscope.protocols.loop import most_samples
from cotscope.protocols.problem import Problem
from cotscope.protocols.recipe import Recipe
from cotscope.search import fix, horizon
from cotscope.search.space import MOST_VOTES
from cotscope.search.survival import fit_horizon
from cotscope.search.trials import Work
from cotscope.study import Shard
from cotscope.study.searches.replay import Searcher
from cotscope.study.searches.search import Search
from cotscope.tasks.prompts.templates import templates_of

# A rule of thumb from simulations. A horizon takes this many chains, and says little before the first few.
_CHAINS, _FEW = 170, 12

# The share of all that which is left at least, while the search goes on.
_LEAST_LEFT = 0.25
# What a numbered layout adds to each element.
_TOKENS_A_NUMBER = 3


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


class _Sizer:
    """Turns calls and steps into tokens, by the prompt of a whole item and by the replies so far."""

    def __init__(self, problem: Problem, reply: ReplySize | None, token_limit: float) -> None:
        start, elements = problem.item.start, problem.whole.part
        self.prompt = problem.messages_for(start, problem.whole)
        listed = estimate_tokens(problem.prompter.slot("list", start, elements))
        self._fixed = max(0, estimate_prompt_tokens(self.prompt) - listed)
        self._a_step = listed / problem.task.length(elements)
        whole = kind_of(problem.task).likely_reply_tokens(problem.item, templates_of(problem.task).get("correct"))
        guess = ReplySize(ANSWER_TOKENS, whole / (problem.task.steps_needed(problem.item.input) or 1))
        self._reply, self._token_limit = reply or guess, token_limit

    def likely(self, work: Work) -> SearchSize:
        written = self._reply.a_call * work.calls + self._reply.a_step * work.steps
        read = self._fixed * work.calls + self._a_step * work.steps
        return SearchSize(work.calls, read, min(written, work.calls * self._token_limit))

    def most(self, work: Work) -> SearchSize:
        read = self._fixed * work.calls + (self._a_step + _TOKENS_A_NUMBER) * work.steps
        return SearchSize(work.calls, read, work.calls * self._token_limit)


def size_of(
    search: Search, searcher: Searcher, reply: ReplySize | None, token_limit: float
) -> tuple[SearchSize, SearchSize, list[Message]]:
    """The likely size of what `searcher` has left to do, the greatest size of the whole, and a first prompt."""
    params, space = search.design.params, search.space(["flat", "numbered"])
    cell = search.cell(Recipe(search.wording), None if search.rows else space.length)
    problem = next(search.grid.problems(Shard(cell, 0, 1)))
    sizer, chains = _Sizer(problem, reply, token_limit), searcher.chains
    length = problem.task.steps_needed(problem.item.input) or space.length
    # Until chains have been run, the horizon is taken to be half the length.
    reach = min(fit_horizon(chains, search.by_chance).length, params.max_length) if len(chains) >= _FEW else length / 2
    likely, most = [], []
    kind = kind_of(problem.task)
    wanted = {*params.search} & {*kind.searches}
    if "horizon" in wanted:
        count, most_chains = min(_CHAINS, search.rows or inf), min(horizon.MOST_CHAINS + 100, search.rows or inf)
        likely.append(Work(count, count * (length if search.rows else reach)))
        most.append(Work(most_chains, most_chains * (length if search.rows else params.max_length)))
    if "fix" in wanted:
        likely.append(kind.fix_search().likely_work(space, length, reach))
        samples = sum(map(most_samples, range(1, MOST_VOTES + 1)))
        each = fix.MOST_WORDINGS * (space.test.most + fix.MOST_SAMPLED) * samples
        most += [Work(each * ceil(length / size), each * length) for size in space.sizes]
    whole = _total(likely)
    left = max(1 - searcher.spent.calls / whole.calls, _LEAST_LEFT)
    return sizer.likely(Work(left * whole.calls, left * whole.steps)), sizer.most(_total(most)), sizer.prompt


def _total(parts: Sequence[Work]) -> Work:
    return Work(*map(sum, zip(*parts, strict=True)))
