"""Work through shards on one loop, so that they share one session and one limit."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass, field
from typing import Any

from cotscope.errors import UserError
from cotscope.models.faults import GaveUp, ServerDown
from cotscope.protocols.problem import Problem, together
from cotscope.replies import OUTCOMES, Reply
from cotscope.session import Session
from cotscope.study.grid import Cell, Grid, Shard
from cotscope.sweep.failing import FailedItem
from cotscope.sweep.live.answer_formats import AnswerFormats

# Items kept open for each call in flight. Then no place stands empty while a shard starts, and the last chains of a
# sweep end together.
_ITEMS_AHEAD = 8


@dataclass
class ShardTally:
    """What this run has bought for a shard, and how the shard's items came out."""

    bought: Counter[str] = field(default_factory=Counter)
    cost: float = 0.0
    outcomes: Counter[str] = field(default_factory=Counter)
    failed: list[FailedItem] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)
    """The keys of the requests that its session has given up."""

    @property
    def items(self) -> int:
        return self.outcomes.total() + len(self.failed)

    @property
    def is_cached(self) -> bool:
        """Whether every reply that it needed was in the store."""
        return not (self.bought["calls"] or self.failed)


AskShard = Callable[[Shard], Awaitable[ShardTally]]


class OpenShard:
    """A shard with the means to ask it, on this machine or on a worker. It is what a Prefect task is handed."""

    def __init__(self, shard: Shard, ask: AskShard) -> None:
        self.condition = shard.cell.condition
        self._shard, self._ask = shard, ask

    def __str__(self) -> str:
        return str(self._shard)

    async def ask(self) -> ShardTally:
        return await self._ask(self._shard)


RunTask = Callable[[OpenShard], Awaitable[ShardTally]]
"""Asks a shard. A flow does that in a Prefect task."""


async def nothing_to_ask(shard: Shard) -> ShardTally:
    return ShardTally()


class Sweep:
    """Works through shards on one session. The `stored` ones are known to lack no reply.

    `run` never raises for a reason to stop. That is kept in `failure`, while the calls in flight come back.
    """

    def __init__(self, grid: Grid, session: Session, stored: Container[Shard] = ()) -> None:
        self.session = session
        self.stored = stored
        self.tallies: dict[Shard, ShardTally] = defaultdict(ShardTally)
        self.total = 0
        """The items of all shards so far that lack a reply."""
        self.tasks_run = 0
        self.doing = ""
        self._grid = grid
        self._formats, self._trial = AnswerFormats(), asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def failure(self) -> UserError | None:
        return self.session.gate.reason

    @property
    def done(self) -> int:
        return sum(tally.items for tally in self.tallies.values())

    @property
    def failed(self) -> list[FailedItem]:
        return [one for tally in self.tallies.values() for one in tally.failed]

    def expect(self, shards: list[Shard]) -> None:
        """Count these shards as the work that is left. A search learns only by and by what it needs."""
        self.total = self.done + sum(shard.stop - shard.start for shard in shards if shard not in self.stored)

    async def run(self, shards: list[Shard], run_task: RunTask = OpenShard.ask) -> None:
        """Start each shard in turn, before the earlier ones have ended."""
        self.expect(shards)
        running: set[Shard] = set()

        async def see_through(shard: Shard) -> None:
            await self.finish(shard, self.ask, run_task)
            running.discard(shard)
            self._changed.set()

        def has_enough_open() -> bool:
            enough = _ITEMS_AHEAD * self.session.limits.concurrency
            return sum(shard.stop - shard.start - self.tallies[shard].items for shard in running) >= enough

        async with asyncio.TaskGroup() as tasks:
            for shard in shards:
                while has_enough_open() and not self.failure:
                    self._changed.clear()
                    await self._changed.wait()
                if self.failure:
                    break
                running.add(shard)
                tasks.create_task(see_through(shard))

    async def finish(self, shard: Shard, ask: AskShard, run_task: RunTask) -> None:
        """Run a shard's task. A failure stops the sweep; raising it would cancel other shards, whose calls are paid."""
        self.tasks_run += 1
        try:
            self.tallies[shard] = await run_task(OpenShard(shard, nothing_to_ask if shard in self.stored else ask))
        except Exception as error:
            self._stop(shard, error)

    async def ask(self, shard: Shard) -> ShardTally:
        """Buy what a shard lacks. After `ServerDown` it can be asked again, and goes on from the stored replies."""
        protocol, tally, session = self._grid.procedure(shard.cell).run, self.tallies[shard], self.session
        tally.outcomes, tally.failed = Counter(), []

        def bought(reply: Reply) -> None:
            tally.bought["calls"] += 1
            tally.bought["retries"] += reply.retries
            tally.bought["tokens"] += (reply.prompt_tokens or 0) + (reply.completion_tokens or 0)
            tally.bought["uncounted"] += reply.completion_tokens is None and reply.finish_reason != "too_long"
            tally.cost += session.budget.cost_of(reply)

        async def solve(problem: Problem) -> None:
            try:
                reading = await protocol(problem, session.ask_for(problem.item.id, bought))
                tally.outcomes[problem.outcome(reading)] += 1
            except GaveUp as cause:
                tally.failed.append(FailedItem(shard.cell, problem.item.id, cause))
            except ServerDown:
                raise
            except Exception as error:
                self._stop(shard, error)
                raise
            self._changed.set()

        problems = deque(self._grid.problems(shard))
        async with self._trial:
            while problems and self._formats.is_untried(shard.cell, problems[0]):
                await solve(problems[0])
                self._formats.take(shard.cell, problems.popleft())
        await together(map(solve, problems))
        tally.given_up = list(session.given_up)
        return tally

    def table(self) -> list[dict[str, Any]]:
        """A row for each cell. Calls, tokens, cost and retries are those bought in this run."""
        by_cell: dict[Cell, list[ShardTally]] = defaultdict(list)
        for shard, tally in self.tallies.items():
            by_cell[shard.cell].append(tally)
        return [self._row(cell, tallies) for cell, tallies in by_cell.items() if any(one.items for one in tallies)]

    def _row(self, cell: Cell, tallies: list[ShardTally]) -> dict[str, Any]:
        counts = sum((tally.bought + tally.outcomes for tally in tallies), Counter[str]())
        is_priced = self.session.budget.price is not None and not counts["uncounted"]
        row: dict[str, Any] = {name: getattr(cell, name) for name in ("experiment", "task", "length", "condition")}
        row |= {name: counts[name] for name in ("calls", "retries")}
        row["tokens"] = "unknown" if counts["uncounted"] else counts["tokens"]
        row["cost"] = f"${sum(tally.cost for tally in tallies):,.4f}" if is_priced else "unknown"
        row |= {outcome: counts[outcome] for outcome in OUTCOMES}
        return row | {"failing": sum(len(tally.failed) for tally in tallies)}

    def _stop(self, shard: Shard, error: Exception) -> None:
        self.session.gate.stop(
            error if isinstance(error, UserError) else UserError(f"{shard} failed: {error!r}. Run again to go on.")
        )
        self._changed.set()
