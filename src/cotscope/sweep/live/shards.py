"""Work through shards on one loop, so that they share one session and one limit."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from cotscope.core.replies import OUTCOMES, Reply
from cotscope.errors import UserError
from cotscope.models.faults import GaveUp
from cotscope.protocols.problem import Problem, together
from cotscope.session import Session
from cotscope.study.grid import Cell, Grid, Shard
from cotscope.sweep.failing import FailedItem
from cotscope.sweep.live.answer_formats import AnswerFormats

# Items kept open for each call in flight. Then no place stands empty while a shard starts, and the last chains of a
# sweep end together.
_ITEMS_AHEAD = 8
# With fewer than this, a shard that the flow has not started yet is started without it.
_ITEMS_AT_LEAST = 4


@dataclass
class CellTally:
    """What was bought for a cell in this run, and how its items came out."""

    counts: Counter[str] = field(default_factory=Counter)
    cost: float = 0.0
    failed: list[FailedItem] = field(default_factory=list)

    def add(self, other: "CellTally") -> None:
        self.counts += other.counts
        self.cost += other.cost
        self.failed += other.failed


class Flow(Protocol):
    """What a sweep tells its Prefect flow."""

    def offer(self, shard: Shard, start: Callable[[], None]) -> None:
        """Call `start` when the shard's task begins, or at once if there is no flow to run it."""

    def ended(self, shard: Shard, failure: UserError | None) -> None: ...


class Sweep:
    """Works through shards on one session.

    Nothing here raises for a reason to stop: it is kept in `failure`, while the calls in flight come back.
    """

    def __init__(self, grid: Grid, session: Session, shards: list[Shard]) -> None:
        self.session = session
        self.shards = shards
        self.total = sum(shard.stop - shard.start for shard in shards)
        self.tallies: dict[Cell, CellTally] = defaultdict(CellTally)
        self.doing = ""
        self._grid = grid
        self._formats, self._trial = AnswerFormats(), asyncio.Lock()
        self._open_items = 0
        self._changed = asyncio.Event()

    @property
    def failure(self) -> UserError | None:
        return self.session.gate.reason

    @property
    def done(self) -> int:
        return sum(tally.counts["items"] for tally in self.tallies.values())

    @property
    def failed(self) -> list[FailedItem]:
        return [one for tally in self.tallies.values() for one in tally.failed]

    def go_on_with(self, shards: list[Shard], doing: str) -> None:
        """A search learns only by and by what it needs."""
        self.shards, self.doing = shards, doing
        self.total = self.done + sum(shard.stop - shard.start for shard in shards)

    async def run(self, flow: Flow | None = None) -> None:
        """Start each shard in turn, before the earlier ones have ended."""
        started: set[Shard] = set()
        self._open_items = 0

        async def work(shard: Shard) -> None:
            failure = await self._work(shard)
            if flow:
                flow.ended(shard, failure)

        def start(shard: Shard) -> None:
            if shard not in started:
                started.add(shard)
                self._open_items += shard.stop - shard.start
                running.create_task(work(shard))
                self._changed.set()

        async with asyncio.TaskGroup() as running:
            for shard in self.shards:
                await self._until_fewer_open(_ITEMS_AHEAD, started, shard)
                if self.failure:
                    break
                if flow:
                    flow.offer(shard, partial(start, shard))
                    await self._until_fewer_open(_ITEMS_AT_LEAST, started, shard)
                start(shard)

    def table(self) -> list[dict[str, Any]]:
        """A row for each cell. Calls, tokens, cost and retries are those bought in this run."""
        priced = self.session.budget.price is not None
        rows = []
        for cell, tally in self.tallies.items():
            counts, counted = tally.counts, not tally.counts["uncounted"]
            row: dict[str, Any] = {name: getattr(cell, name) for name in ("experiment", "task", "length", "condition")}
            row |= {"calls": counts["calls"], "retries": counts["retries"]}
            row["tokens"] = counts["prompt_tokens"] + counts["completion_tokens"] if counted else "unknown"
            row["cost"] = f"${tally.cost:,.4f}" if priced and counted else "unknown"
            rows.append(row | {outcome: counts[outcome] for outcome in OUTCOMES} | {"failing": len(tally.failed)})
        return rows

    async def _until_fewer_open(self, items: int, started: set[Shard], shard: Shard) -> None:
        while self._open_items >= items * self.session.limits.concurrency and not self.failure and shard not in started:
            self._changed.clear()
            await self._changed.wait()

    async def _work(self, shard: Shard) -> UserError | None:
        """Gives the reason, if the shard could not be finished."""
        protocol, tally, session = self._grid.procedure(shard.cell).run, self.tallies[shard.cell], self.session
        counts = tally.counts

        def bought(reply: Reply) -> None:
            counts["calls"] += 1
            counts["retries"] += reply.retries
            counts["prompt_tokens"] += reply.prompt_tokens or 0
            counts["completion_tokens"] += reply.completion_tokens or 0
            counts["uncounted"] += reply.completion_tokens is None and reply.finish_reason != "too_long"
            tally.cost += session.budget.cost_of(reply)

        async def solve(problem: Problem) -> None:
            item = problem.item
            try:
                reading = await protocol(problem, session.ask_for(item.id, bought))
                counts[problem.outcome(reading)] += 1
            except GaveUp as cause:
                tally.failed.append(FailedItem(shard.cell, item.id, cause))
            except Exception as error:
                self._stop(shard, error)
                raise
            counts["items"] += 1
            self._open_items -= 1
            self._changed.set()

        try:
            problems = deque(self._grid.problems(shard))
            async with self._trial:
                while problems and self._formats.is_untried(shard.cell, problems[0]):
                    await solve(problems[0])
                    self._formats.take(shard.cell, problems.popleft())
            await together(map(solve, problems))
        except Exception as error:
            # Raising would cancel the other shards, and drop replies that are paid for.
            self._stop(shard, error)
            return self.failure
        return None

    def _stop(self, shard: Shard, error: Exception) -> None:
        self.session.gate.stop(
            error if isinstance(error, UserError) else UserError(f"{shard} failed: {error!r}. Run again to go on.")
        )
        self._changed.set()
