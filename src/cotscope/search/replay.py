"""Run a study's search on stored replies. Where one is missing, the caller buys it or is told."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from math import inf, sqrt
from typing import NamedTuple

from cotscope.core.cost import dollars_for
from cotscope.core.replies import Message, Options, Reply
from cotscope.core.scores import ChainOutcome, SearchFacts
from cotscope.probes.questions import PROBE
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.search.fix import FixSearch, Space
from cotscope.search.graded_trials import trial_of, trial_of_row
from cotscope.search.horizon import HorizonSearch
from cotscope.search.in_study import Search
from cotscope.search.listed import ListedSearch
from cotscope.search.proposals import SHOWN_ROWS, carries_in, proposed_in, request_for, request_for_carries
from cotscope.search.trials import Batch, Exhausted, Trial
from cotscope.store.ledger import Spent
from cotscope.study.grid import Shard
from cotscope.study.replay import Replay

_SHARD_ITEMS = 250


class Shortage(NamedTuple):
    """What a search lacks: shards, or a proposer's reply to some messages. `room` is what is left of its budget.

    If that does not suffice, `end_key` must be given up on, so that every replay ends here too.
    """

    search: Search
    shards: list[Shard]
    proposal: list[Message] | None
    room: tuple[float, float]
    end_key: str


class Pending(Exception):
    """A search cannot go on without replies that the store lacks."""

    def __init__(self, shortage: Shortage) -> None:
        self.shortage = shortage


class Searcher:
    """Runs a search on the store, and asks `buy` for what is missing.

    `ended` holds the keys of the places where a budget ended a search. `used` is told of each counted reply.
    """

    def __init__(
        self,
        replay: Replay,
        search: Search,
        ended: set[str],
        buy: Callable[[Shortage], Awaitable[None]] | None = None,
        used: Callable[[str, Reply], None] = lambda *_: None,
    ) -> None:
        self.shards: list[Shard] = []
        """All that it has looked at."""
        self.proposals: list[Reply] = []
        self.end_key: str | None = None
        self.chains: list[ChainOutcome] = []
        """Those that its search for the horizon has seen so far."""
        self.space: Space | None = None
        """That of its search for a fix, once that has begun."""
        self.rounds: dict[Batch, list[Trial]] = {}
        """What its whole rounds gave."""
        self._fix: FixSearch | None = None
        self._replay, self._search, self._ended, self._buy = replay, search, ended, buy
        self._used = used
        self._params = replay.study.designs[search.experiment].params
        self._seen: set[str] = set()
        self.spent = Spent()
        self._priced = True
        self._skipped = 0
        self._counted: tuple[int, float | None, int] = 0, None, 0
        """Calls, cost and skipped items of the whole rounds, which no order of arrival changes."""

    async def run(self) -> SearchFacts:
        search, own = self._search, self._search.wording
        facts = SearchFacts(
            model=search.model, experiment=search.experiment, task=search.task, template=own.template, layout=own.layout
        )
        facts.exhausted, facts.on_rows = True, bool(search.rows)
        with suppress(Exhausted):
            if "horizon" in self._params.search:
                task = search.grid.designs[search.experiment].tasks[search.task]
                longest = min(self._params.max_length, task.longest_length or self._params.max_length)
                horizon = HorizonSearch(self._measure, search.plain, search.luck, longest)
                facts.chains = self.chains = horizon.reported
                await (horizon.on_rows(search.rows) if search.rows else horizon.run(task.first_searched_length))
            if "fix" in self._params.search:
                layouts, steered = await self._layouts()
                propose = self._propose if self._params.proposer else None
                space = self.space = search.space(layouts)
                fix = self._fix = (ListedSearch if space.listed else FixSearch)(self._measure, space, propose)
                facts.fix, fix.facts.steered = fix.facts, steered
                await fix.run()
            facts.exhausted = False
        facts.calls, facts.cost, facts.skipped = self._counted
        return facts

    def recipes(self) -> list[Recipe]:
        """Those that it has run at the full length."""
        return [*self._fix.recipes, *self._fix.surveyed] if self._fix else []

    @property
    def calls_in_open_round(self) -> int:
        return self.spent.calls - self._counted[0]

    async def _measure(self, batches: Sequence[Batch]) -> list[list[Trial]]:
        shards = [
            [
                Shard(self._search.cell(batch.recipe, batch.length), start, min(batch.stop, start + _SHARD_ITEMS))
                for start in range(batch.start, batch.stop, _SHARD_ITEMS)
            ]
            for batch in batches
        ]
        every = [shard for some in shards for shard in some]
        self.shards += every
        found = {shard: await self._replay.items(shard) for shard in every}
        end_key = self._search.end_key(self._round_name(every), self._search.budget)
        while True:
            self._count([reply for items in found.values() for item in items for reply, _ in item.found])
            lacking = [shard for shard in every if any(item.missing for item in found[shard])]
            if not lacking:
                break
            await self._want(lacking, None, end_key)
            found |= {shard: await self._replay.items(shard) for shard in lacking}
        if min(self._room()) < 0:
            raise Exhausted
        items = [[item for shard in some for item in found[shard]] for some in shards]
        self._skipped += sum(item.reading is None for some in items for item in some)
        self._counted = self.spent.calls, self.spent.cost if self._priced else None, self._skipped
        for reply, owner in (pair for some in items for item in some for pair in item.found):
            self._used(owner, reply)
        price = self._replay.model.price
        trials = []
        for batch, some in zip(batches, items, strict=True):
            judge = trial_of_row if batch.length is None else trial_of
            trials.append([judge(one.problem, one.reading, price) for one in some if one.reading])
        self.rounds |= zip(batches, trials, strict=True)
        return trials

    def _round_name(self, shards: list[Shard]) -> str:
        """Differs with the model, its prompts and the items, as a reply's key does."""
        if not shards:
            return ""
        problem = next(self._replay.study.problems(shards[0]))
        messages = problem.prompter.chat(problem.item.start, problem.whole.part)
        first = self._replay.requests.make(
            messages, 0, None, problem.item.id, Options(token_limit=self._params.max_tokens)
        )
        return f"{first.key} {' '.join(map(str, shards))}"

    async def _want(self, shards: list[Shard], proposal: list[Message] | None, end_key: str) -> None:
        if end_key in self._ended:
            self.end_key = end_key
            raise Exhausted
        shortage = Shortage(self._search, shards, proposal, self._room(), end_key)
        if self._buy is None:
            raise Pending(shortage)
        await self._buy(shortage)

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

    async def _propose(self, failed: list[Trial]) -> list[Wording]:
        proposer = Replay(self._replay.study, self._params.proposer or "", self._replay.store, look=False)
        search = self._search
        task = search.grid.designs[search.experiment].tasks[search.task]
        messages = request_for(failed)
        if task.can_take_a_carry:
            # The first rows are for choosing, so the proposer sees none that confirms.
            shown = max(1, min(SHOWN_ROWS, search.space([]).choosing))
            first_rows = Shard(search.cell(Recipe(search.wording), None), 0, shown)
            messages = request_for_carries(list(search.grid.problems(first_rows)))
        request = proposer.requests.make(messages, 0, None, "proposal")
        while (reply := self._replay.store.get(request.key)) is None:
            if request.key in self._replay.store.skipped:
                return []
            await self._want([], messages, self._search.end_key(request.key, self._search.budget))
        self.proposals.append(reply)
        self.spent = self.spent.plus(Spent(1, reply.cost or 0))
        if task.can_take_a_carry:
            return carries_in(reply, search.wording.layout, task.row_field_names)
        return proposed_in(reply, search.wording.layout)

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
