"""What a search is likely to take, and the most that it can."""

from collections.abc import Sequence
from math import inf
from statistics import fmean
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
from cotscope.search.rehearsal import FEWEST_CHAINS, Stage, Work, rehearse
from cotscope.search.replay import Searcher
from cotscope.search.survival import fit_horizon
from cotscope.study import Shard

# The chains that a horizon took in simulation: where items are drawn, and where a task has only its own rows.
_CHAINS, _ROWS = 170, 450
# The share of that which is left at least, while the search goes on.
_LEAST_LEFT = 0.1
_TOKENS_A_STEP, _TOKENS_AN_ANSWER = 12, 100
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

    def __init__(self, problem: Problem, reply: ReplySize | None, token_limit: float, price: Price | None) -> None:
        start, elements = problem.item.start, problem.whole.part
        self.prompt = problem.prompter.chat(start, elements)
        listed = estimate_tokens(problem.prompter.slot("list", start, elements))
        self._fixed = max(0, estimate_prompt_tokens(self.prompt) - listed)
        self._a_step = listed / problem.task.length(elements)
        guess = ReplySize(_TOKENS_AN_ANSWER, 0) if problem.task.is_conversation else ReplySize(0, _TOKENS_A_STEP)
        self._reply, self._token_limit, self._price = reply or guess, token_limit, price

    def likely(self, work: Work) -> SearchSize:
        written = self._reply.a_call * work.calls + self._reply.a_step * work.steps
        read = self._fixed * work.calls + self._a_step * work.steps
        return SearchSize(work.calls, read, min(written, work.calls * self._token_limit))

    def most(self, work: Work) -> SearchSize:
        read = self._fixed * work.calls + (self._a_step + _TOKENS_A_NUMBER) * work.steps
        return SearchSize(work.calls, read, work.calls * self._token_limit)

    def price(self, work: Work) -> float:
        """In dollars, or in tokens where calls are free or unpriced."""
        tokens = self.likely(work)[1:]
        return (self._price.of(*tokens) if self._price else 0) or sum(tokens)


async def size_of(
    search: Search, searcher: Searcher, reply: ReplySize | None, token_limit: float, price: Price | None
) -> tuple[SearchSize, SearchSize, list[Message]]:
    """The likely size of what `searcher` has left to do, the greatest size of the whole, and a first prompt."""
    params, space = search.grid.designs[search.experiment].params, searcher.space or search.space(["flat", "numbered"])
    cell = search.cell(Recipe(search.wording), None if search.rows else space.length)
    problem = next(search.grid.problems(Shard(cell, 0, 1)))
    sizer, length, chains = _Sizer(problem, reply, token_limit, price), space.length, searcher.chains
    if problem.task.has_checker:
        length = problem.task.steps_needed(problem.item.input) or length
    usual_length = round(fmean(chain.length for chain in chains)) if search.rows and chains else length
    likely, most = [], []
    if "horizon" in params.search:
        most_chains = min(horizon.MOST_CHAINS + 100, search.rows or inf)
        most.append(Work(most_chains, most_chains * (length if search.rows else params.max_length)))
        if not searcher.space:
            likely.append(_rest_of_horizon(search, chains, usual_length, params.max_length))
    if "fix" in params.search:
        samples = sum(map(most_samples, range(1, fix.MOST_VOTES + 1)))
        each = fix.MOST_WORDINGS * (space.test.most + fix.MOST_SAMPLED) * samples
        most += [Work(each * -(-length // size), each * length) for size in space.sizes]
        repeats = search.settings.temperature == 0
        alphabet = len(problem.fold.alphabet) if repeats and problem.task.has_update_rule else 0
        seen = _single_calls(search, searcher)
        stage = Stage(space, usual_length, search.luck, alphabet, searcher.rounds, seen, sizer.price)
        likely.append(await rehearse(stage))
    return sizer.likely(Work.total(likely)), sizer.most(Work.total(most)), sizer.prompt


def _rest_of_horizon(search: Search, chains: Sequence[ChainOutcome], length: int, longest: int) -> Work:
    """Without chains, the horizon is taken to be near the length."""
    count = min(_ROWS, search.rows) if search.rows else _CHAINS
    whole = Work(count, count * length)
    if len(chains) >= FEWEST_CHAINS and not search.rows:
        whole = Work(*horizon.likely_size(fit_horizon(chains, search.luck), longest))
    return whole.times(max(1 - len(chains) / whole.calls, _LEAST_LEFT))


def _single_calls(search: Search, searcher: Searcher) -> list[ChainOutcome]:
    """The items that it has had solved in one call, in the study's own wording."""
    return [
        trial.reported or trial.chain
        for batch, trials in searcher.rounds.items()
        if batch.recipe._replace(chunk_size=None) == search.plain
        for trial in trials
        if trial.calls == 1
    ]
