"""Requests that fail in batch after batch. The counts outlast a run, since `--no-wait` takes one run for each round."""

import json
from collections import Counter
from collections.abc import Mapping

from cotscope.errors import UserError, model_in_params, note
from cotscope.files import write_text
from cotscope.models.faults import GaveUp
from cotscope.models.health import FEW
from cotscope.store.opening import batches
from cotscope.study.replay import Replay
from cotscope.sweep.failing import FailedItem, items_failed
from cotscope.sweep.live.searches import replayed_searches

# Rounds in a row that may bring no reply.
_FRUITLESS_ROUNDS = 3


class BatchFailures:
    """Counts the failures of each request over the rounds."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._path = batches(replay.study.layout, replay.slug) / "failures.json"
        saved = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        self._fruitless: int = saved.get("fruitless", 0)
        self._times = Counter[str](saved.get("times", {}))
        self._faults: dict[str, str] = {}
        self.overtaken = {*saved.get("overtaken", ()), *replay.store.failing()}
        """Requests that have failed while others succeeded."""

    def add(self, failed: Mapping[str, Exception], stored: int) -> None:
        self._faults |= {key: str(fault) for key, fault in failed.items()}
        self._times.update(list(failed))
        self.overtaken.update(failed if stored else ())

    async def end_round(self, stored: int) -> None:
        """After fruitless rounds, go on without the requests that are to blame, if they are and the study allows it."""
        self._fruitless = 0 if stored else self._fruitless + 1
        times = {key: count for key, count in self._times.items() if not self._replay.store.get(key)}
        if self._fruitless < _FRUITLESS_ROUNDS:
            saved = {"fruitless": self._fruitless, "times": times, "overtaken": sorted(self.overtaken & times.keys())}
            write_text(self._path, json.dumps(saved))
            return
        self._fruitless, self._times = 0, Counter()
        self._path.unlink(missing_ok=True)
        await self._give_up({key for key in self._faults if times.get(key, 0) >= _FRUITLESS_ROUNDS})

    async def _give_up(self, failing: set[str]) -> None:
        replay, store = self._replay, self._replay.store
        if not failing or len(failing - self.overtaken) > FEW or store.empty:
            raise UserError(
                f"{replay.slug}: {_FRUITLESS_ROUNDS} rounds brought no reply. Run again when the server is well."
            )
        for key in failing:
            store.journal.ledger.give_up(key, self._faults[key])
        store.skipped |= failing
        searchers, _ = await replayed_searches(replay)
        shards = replay.study.shards(replay.slug) + [shard for one in searchers for shard in one.shards]
        failed = [
            FailedItem(
                shard.cell, replayed.problem.item.id, GaveUp(f"the batch gave: {self._faults[replayed.skipped[0]]}")
            )
            for shard in shards
            async for replayed in replay.run(shard)
            if replayed.skipped
        ]
        skipping = replay.study.params.run.skip_failing
        error = items_failed(failed, skipping)
        if not skipping:
            raise error
        note(f"warning: {error.worded(**model_in_params(replay.slug))}")
