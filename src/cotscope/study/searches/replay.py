"""Run a study's search on stored replies. Where one is missing, the caller buys it or is told."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from math import inf, sqrt
from typing import Any, NamedTuple

from cotscope.cost import dollars_for
from cotscope.kinds import kind_of
from cotscope.messages import Message
from cotscope.probes.questions import PROBE
from cotscope.protocols.recipe import Recipe
from cotscope.replies import Options, Reading, Reply
from cotscope.scores import ChainOutcome, SearchFacts
from cotscope.search.horizon import HorizonSearch
from cotscope.search.proposals import (
    Proposer,
)
from cotscope.search.trials import Batch, Exhausted, Trial
from cotscope.store.ledger import Spent
from cotscope.study.grid import Shard
from cotscope.study.replay import Replay, Replayed
from cotscope.study.searches.choices import Choices, store_choices, stored_choices
from cotscope.study.searches.graded_trials import trial_of, trial_of_row
from cotscope.study.searches.search import Search

_SHARD_ITEMS = 250
_BATCHES_SHOWN = 5
# The reading of an item that stored choices hold, but whose stored replies no longer lead to its end.
_TURNED = Reading(failure="unparsed")


class MissingReplies(NamedTuple):
    """The replies that a search needs next: those of some shards, or a proposer's reply to some messages.

    `room` is what is left of the search's budget. If the replies cost more, the search ends here. The buyer then
    marks `end_key` as given up in the store, so that a later replay ends at the same point.
    """

    search: Search
    shards: list[Shard]
    proposal: list[Message] | None
    room: tuple[float, float]
    end_key: str


class Pending(Exception):
    """A search cannot go on without replies that the store lacks."""

    def __init__(self, needed: MissingReplies) -> None:
        self.needed = needed


class Searcher:
    """Runs a search on the store, and asks `buy` for what is missing. A search whose choices are stored follows those.

    `ended` holds the keys of the places where a budget ended a search. `used` is told of each counted reply.
    """

    def __init__(
        self,
        replay: Replay,
        search: Search,
        ended: set[str],
        buy: Callable[[MissingReplies], Awaitable[None]] | None = None,
        used: Callable[[str, Reply], None] = lambda *_: None,
    ) -> None:
        self.shards: list[Shard] = []
        """All that it has looked at."""
        self.proposals: list[Reply] = []
        self.chains: list[ChainOutcome] = []
        """Those that its search for the horizon has seen so far."""
        self._rounds: dict[Batch, list[Trial]] = {}
        """What its whole rounds gave."""
        self.spent = Spent()
        self._replay, self._search, self._ended, self._buy = replay, search, ended, buy
        self._used = used
        self._params, self._task = search.design.params, search.definition
        stored, own = stored_choices(replay, search), search.wording
        self._is_stored = stored is not None
        self._choices = stored or Choices(
            facts=SearchFacts(model="", experiment="", task=search.task, template=own.template, layout=own.layout)
        )
        self._seen: set[str] = set()
        self._priced = True
        self._counted: dict[str, Any] = {"calls": 0, "cost": None, "skipped": 0, "turned": 0}
        """Of the whole rounds, which no order of arrival changes."""

    async def run(self) -> SearchFacts:
        await (self._follow() if self._is_stored else self._choose())
        names = {"model": self._search.model, "experiment": self._search.experiment}
        return self._choices.estimates(self._rounds).model_copy(update=names | self._counted)

    def keep_choices(self) -> None:
        """Store what it chose, once it has run to its end."""
        if not self._is_stored:
            store_choices(self._replay, self._search, self._choices)

    def recipes(self) -> list[Recipe]:
        """Those that it has run at the full length."""
        choices = self._choices
        compared = [one.recipe for one in choices.comparisons.values() if one.recipe.chunk_size]
        return [*(test.recipe for test in choices.tests), *(one[0].recipe for one in choices.surveys), *compared]

    def worth_showing(self) -> list[Shard]:
        """The horizon's first chains at each length, today's prompt, and the last recipe that was tested."""
        choices = self._choices
        batches = sorted((one for one in choices.horizon if not one.start), key=lambda one: one.length or 0)
        batches += [
            *choices.comparisons.values(),
            *(choices.tests[-1].batches[:_BATCHES_SHOWN] if choices.tests else ()),
        ]
        return [self._shards_of(batch)[0] for batch in batches]

    async def _choose(self) -> None:
        facts = self._choices.facts
        facts.exhausted, facts.on_rows = True, bool(self._search.rows)
        wanted = {*self._params.search} & {*kind_of(self._task).searches}
        with suppress(Exhausted):
            if "horizon" in wanted:
                await self._search_horizon()
            if "fix" in wanted:
                await self._search_fix()
            facts.exhausted = False

    async def _search_horizon(self) -> None:
        search, task = self._search, self._task
        longest = min(self._params.max_length, task.longest_length or self._params.max_length)
        horizon = HorizonSearch(self._measure, search.plain, search.by_chance, longest)
        self.chains, self._choices.facts.chains = horizon.reported, []
        try:
            await (horizon.on_rows(search.rows) if search.rows else horizon.run(task.first_searched_length))
        finally:
            self._choices.horizon = list(self._rounds)

    async def _search_fix(self) -> None:
        layouts, steered = await self._layouts()
        space = self._search.space(layouts)
        proposer = Proposer(self._proposal, self._task, self._search.items[: max(1, space.choosing)])
        fix = kind_of(self._task).fix_search()(self._measure, space, proposer if self._params.proposer else None)
        try:
            await fix.run()
        finally:
            self._choices.facts.fix = fix.facts.model_copy(update={"steered": steered, "tried": []})
            self._choices.tests, self._choices.surveys = fix.tests, list(fix.surveys.values())
            self._choices.comparisons = fix.comparisons

    async def _follow(self) -> None:
        """Read the items of the stored choices anew. Only items whose very first reply is missing are bought."""
        for reply in filter(None, map(self._replay.store.get, self._choices.proposals)):
            self._take_proposal(reply)
        for batches in self._choices.rounds:
            found = await self._read(batches)
            while lacking := [shard for shard, items in found.items() if any(map(_was_never_asked, items))]:
                await self._ask_for(MissingReplies(self._search, lacking, None, (inf, inf), ""))
                found |= await self._read_again(lacking)
            self._judge(batches, found)
        await self._read(self._choices.open_round)

    async def _measure(self, batches: Sequence[Batch]) -> list[list[Trial]]:
        self._choices.open_round = list(batches)
        found = await self._read(batches)
        end_key = self._search.end_key(self._round_name(list(found)), self._search.budget)
        while lacking := [shard for shard, items in found.items() if any(item.missing for item in items)]:
            await self._want(lacking, None, end_key)
            found |= await self._read_again(lacking)
        if min(self._room()) < 0:
            raise Exhausted
        self._choices.rounds.append(list(batches))
        self._choices.open_round = []
        return self._judge(batches, found)

    def _shards_of(self, batch: Batch) -> list[Shard]:
        cell, starts = self._search.cell(batch.recipe, batch.length), range(batch.start, batch.stop, _SHARD_ITEMS)
        return [Shard(cell, start, min(batch.stop, start + _SHARD_ITEMS)) for start in starts]

    async def _read(self, batches: Sequence[Batch]) -> dict[Shard, list[Replayed]]:
        shards = [shard for batch in batches for shard in self._shards_of(batch)]
        self.shards += shards
        return await self._read_again(shards)

    async def _read_again(self, shards: list[Shard]) -> dict[Shard, list[Replayed]]:
        found = {shard: await self._replay.items(shard) for shard in shards}
        self._count([reply for items in found.values() for item in items for reply, _ in item.found])
        return found

    def _judge(self, batches: Sequence[Batch], found: dict[Shard, list[Replayed]]) -> list[list[Trial]]:
        """Turn the items of a whole round into trials, and count them."""
        price = self._replay.price_for(self._task)
        for batch in batches:
            judge, trials = trial_of_row if batch.length is None else trial_of, []
            for item in (item for shard in self._shards_of(batch) for item in found[shard]):
                for reply, owner in item.found:
                    self._used(owner, reply)
                if item.reading or item.missing:
                    trials.append(judge(item.problem, item.reading or _TURNED, price))
                self._counted["turned"] += bool(item.missing)
                self._counted["skipped"] += not (item.reading or item.missing)
            self._rounds[batch] = trials
        self._counted |= {"calls": self.spent.calls, "cost": self.spent.cost if self._priced else None}
        return [self._rounds[batch] for batch in batches]

    def _round_name(self, shards: list[Shard]) -> str:
        """Differs with the model, its prompts and the items, as a reply's key does."""
        if not shards:
            return ""
        problem = next(self._replay.study.problems(shards[0]))
        messages = problem.prompter.chat(problem.item.start, problem.whole.part)
        first = self._replay.requests.make(messages, 0, problem.item.id, Options(token_limit=self._params.max_tokens))
        return f"{first.key} {' '.join(map(str, shards))}"

    async def _want(self, shards: list[Shard], proposal: list[Message] | None, end_key: str) -> None:
        if end_key in self._ended:
            raise Exhausted
        await self._ask_for(MissingReplies(self._search, shards, proposal, self._room(), end_key))

    async def _ask_for(self, needed: MissingReplies) -> None:
        if self._buy is None:
            raise Pending(needed)
        await self._buy(needed)

    def _count(self, replies: list[Reply]) -> None:
        new = list({reply.key: reply for reply in replies if reply.key not in self._seen}.values())
        self._seen.update(reply.key for reply in new)
        costs = [dollars_for([reply], self._replay.model.price) for reply in new]
        self._priced &= None not in costs
        self.spent = self.spent.plus(Spent(len(new), sum(filter(None, costs))))

    def _room(self) -> tuple[float, float]:
        budget = self._search.budget
        calls, cost = (
            inf if cap is None else cap - used
            for cap, used in zip((budget.max_calls, budget.max_cost), self.spent, strict=True)
        )
        return calls, cost

    async def _proposal(self, messages: list[Message]) -> Reply:
        """The proposer's reply. It is empty if its request keeps failing."""
        proposer = Replay(self._replay.study, self._params.proposer or "", self._replay.store, look=False)
        request = proposer.requests.make(messages, 0, "proposal")
        while (reply := self._replay.store.get(request.key)) is None:
            if request.key in self._replay.store.skipped:
                return Reply()
            await self._want([], messages, self._search.end_key(request.key, self._search.budget))
        self._take_proposal(reply)
        self._choices.proposals.append(reply.key)
        return reply

    def _take_proposal(self, reply: Reply) -> None:
        self.proposals.append(reply)
        self.spent = self.spent.plus(Spent(1, reply.cost or 0))

    async def _layouts(self) -> tuple[list[str], str | None]:
        """The layouts that are worth trying, and the one that the experiment's own probes chose, if they did."""
        search, misread = self._search, {"full": 0, "numbered": 0}
        if "layout" in self._params.keep:
            return [search.wording.layout], None
        probed = False
        for shard in self._replay.study.shards(search.model):
            if shard.cell[1:3] == (search.experiment, search.task) and shard.cell.condition == PROBE:
                for item in await self._replay.items(shard):
                    for question, _, judgement in item.reading.value if item.reading else ():
                        if question.view in misread:
                            misread[question.view] += judgement.read is False
                            probed |= question.view == "numbered" and judgement.read is not None
        gain = (misread["full"] - misread["numbered"]) / sqrt(max(1, sum(misread.values())))
        if probed and abs(gain) > 3:
            better = "numbered" if gain > 0 else "flat"
            return [better], better
        return ["flat", "numbered"], None


def _was_never_asked(item: Replayed) -> bool:
    return bool(item.missing and not item.found)
