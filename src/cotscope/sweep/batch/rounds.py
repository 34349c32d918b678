"""A sweep in rounds: each holds the calls that can be made now, so a chain of N calls takes N rounds."""

import asyncio
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from uuid import uuid4

from cotscope.errors import UserError, at, model_in_params, naming, note
from cotscope.files import write_text
from cotscope.models.batch.files import BatchFiles, Result, keys_in, read_results
from cotscope.models.budget import FIRST_CALLS, Budget, CallSize, OverBudget, SearchSpent
from cotscope.models.faults import PassingFault, Rejected
from cotscope.models.prices import price_of
from cotscope.models.responses import Responses
from cotscope.models.spending import limits_of_study, whole_study
from cotscope.replies import Reply
from cotscope.store.addresses import Addresses
from cotscope.store.ledger import Spent
from cotscope.store.opening import batches, check_no_batch, check_pulled, own_store
from cotscope.study import Shard, Study
from cotscope.study.replay import Replay
from cotscope.study.searches.replay import MissingReplies
from cotscope.sweep.batch.failures import BatchFailures
from cotscope.sweep.batch.submissions import Submissions
from cotscope.sweep.live.searches import ask_proposer, end_search, replayed_searches


def export_round(study: Study, model: str, folder: Path) -> BatchFiles:
    """Write the next round's requests, for `vllm run-batch`."""
    with _opened(study, model) as rounds:
        check_no_batch(study.layout, model)
        files = BatchFiles(folder, f"{model}-{uuid4().hex[:8]}", study.params.models[model])
        with rounds.spending():
            asyncio.run(rounds.fill(files))
        for path in files.paths:
            write_text(batches(study.layout, model) / f"{uuid4().hex}.keys", "\n".join(keys_in(path)))
        return files


def import_results(study: Study, model: str, paths: list[Path]) -> None:
    with _opened(study, model) as rounds:
        asked = {key for path in batches(study.layout, model).glob("*.keys") for key in path.read_text().split()}
        for path in paths:
            with at(str(path)), path.open("rb") as lines:
                _, problem = rounds.store(read_results(lines, Responses(study.params.models[model].name)), asked)
                if problem:
                    raise problem


def run_batches(study: Study, model: str, poll: float, wait: bool = True, round_size: int | None = None) -> bool:
    """Submit, collect and submit again until nothing is missing, which it says. A restart goes on where this was."""
    with _opened(study, model) as rounds:
        folder, submissions = batches(study.layout, model), None
        while True:
            if not any(folder.glob("*.batch.json")):
                with rounds.spending():
                    files = BatchFiles(folder, uuid4().hex, study.params.models[model])
                    asyncio.run(rounds.fill(files, round_size))
                    if not files.count:
                        return True
                    note(f"{model}: submitting {files.count:,} calls.")
                    submissions = submissions or Submissions(rounds.replay, poll)
                    for path in files.paths:
                        submissions.upload(path, rounds.worst)
            submissions = submissions or Submissions(rounds.replay, poll)
            stored = rounds.collect(submissions, sorted(folder.glob("*.batch.json")), poll if wait else None)
            if stored is None:
                return False
            asyncio.run(rounds.failures.end_round(stored))


class _Rounds:
    """Fills each round with a model's missing calls, and stores what comes back."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._journal = replay.store.journal
        self._journal.writer = f"batch-{uuid4().hex[:12]}"
        # A list price is halved, as for OpenAI's batches; one in params stands.
        listed = price_of(replay.model)
        price = replay.model.price or (listed and listed.halved())
        self._budget = Budget(
            replay.model, limits_of_study(replay.study.params.run, replay.model, replay.slug), price, self._journal
        )
        self._sizes: dict[str, CallSize] = {}
        self.failures = BatchFailures(replay)

    @contextmanager
    def spending(self) -> Iterator[None]:
        replay, params = self.replay, self.replay.study.params
        self._budget.spent = self._budget.written_by(self._journal.writer)
        with whole_study(replay.study.layout, params.models, replay.slug, replay.store, self._budget):
            yield

    def worst(self, key: str) -> float:
        return self._budget.worst(self._sizes.get(key) or CallSize(0, self.replay.model.token_limit or 0))

    async def fill(self, files: BatchFiles, most: int | None = None) -> None:
        """A search waits until the study's other calls are in, since its probes may steer it."""
        replay, self._sizes = self.replay, {}
        reason = await self._add(replay.study.shards(replay.slug), files, most)
        while not (reason or files.count) and (waiting := (await replayed_searches(replay))[1]):
            for needed in waiting:
                with naming(experiment=f"experiments.{needed.search.experiment}"):
                    self._budget.allow(*needed.room)
                before = files.count
                if needed.proposal:
                    reason = await self._propose(needed)
                else:
                    reason = await self._add(needed.shards, files, most)
                if isinstance(reason, SearchSpent):
                    reason = None
                    if files.count == before:
                        end_search(replay, needed)
                self._budget.allow()
        if reason and not files.count:
            raise reason
        files.flush()

    async def _propose(self, needed: MissingReplies) -> OverBudget | None:
        """One call is not worth a batch."""
        try:
            self._budget.spent = self._budget.spent.plus(await ask_proposer(self.replay, needed, self._budget.left()))
        except SearchSpent:
            return self._budget.exceeded(inf)
        return None

    async def _add(self, shards: list[Shard], files: BatchFiles, most: int | None) -> OverBudget | None:
        """Until it is collected, a call counts against the budget at its worst. Gives the limit that left one out."""
        replay, budget = self.replay, self._budget
        for shard in shards:
            items = await replay.items(shard)
            for reply, _ in (found for item in items for found in item.found):
                budget.learn(reply)
            for request in (request for item in items for request in item.missing):
                if not self._sizes:
                    check_pulled(replay.study.layout, replay.slug)
                if request.key in self._sizes:
                    continue
                size = budget.size_of(request)
                worst = budget.worst(size)
                reason = budget.exceeded(worst)
                if reason:
                    return reason
                trial = budget.caps_cost and not budget.shown and files.count >= FIRST_CALLS
                if trial:
                    note("This round is small, so that its replies can show what a call costs.")
                if trial or files.count == most:
                    return None
                self._sizes[request.key], budget.spent = size, budget.spent.plus(Spent(1, worst))
                files.add(request)
        return None

    def collect(self, submissions: Submissions, paths: list[Path], poll: float | None) -> int | None:
        """How many replies came; None if a batch is still running and there is no `poll` to wait by."""
        stored, problems = 0, list[UserError]()
        while True:
            for path in list(paths):
                ended = submissions.check(path)
                if ended:
                    paths.remove(path)
                    count, problem = self.store(ended.results, set(ended.keys))
                    if ended.lost:
                        lost = set(ended.keys) - {result.key for result in ended.results}
                        billed = Spent(len(lost), ended.held.cost * len(lost) / len(ended.keys))
                        self._journal.ledger.enter(billed, self._journal.writer)
                    submissions.close(path, ended.held)
                    stored += count
                    problems += filter(None, [ended.problem or problem])
            if problems and not (paths and poll):
                raise problems[0]
            if not paths or not poll:
                return None if paths else stored
            time.sleep(poll)

    def store(self, results: Iterable[Result], asked: Container[str]) -> tuple[int, UserError | None]:
        """Every good reply is stored before any problem is raised."""
        slug, budget, stored, failed, problem = self.replay.slug, self._budget, 0, dict[str, Exception](), None
        for key, outcome in results:
            if key is None or key not in asked:
                strange = f'"{str(key)[:40]}" was not exported for {slug} in this study. Check model and file.'
                problem = problem or UserError(outcome if key is None else strange)
            elif isinstance(outcome, Reply):
                stored += 1
                budget.learn(outcome, self._sizes.get(key))
                if self.replay.store.get(key) is None:
                    self._journal.put(budget.priced(outcome, self._sizes.get(key)))
            else:
                failed[key] = outcome
                if isinstance(outcome, PassingFault) and outcome.billed:
                    budget.learn(outcome.billed, self._sizes.get(key))
                    billed = Spent(1, budget.cost_of(outcome.billed, self._sizes.get(key)))
                    self._journal.ledger.enter(billed, self._journal.writer)
        self._journal.close()
        self.failures.add(failed, stored)
        note(
            f"{slug}: {stored:,} replies stored"
            + (f"; {len(failed):,} failed and are still to ask." if failed else ".")
        )
        lasting = (
            fault
            for key, fault in failed.items()
            if isinstance(fault, UserError) and not (isinstance(fault, Rejected) and key in self.failures.overtaken)
        )
        return stored, problem or next(lasting, None)


@contextmanager
def _opened(study: Study, model: str) -> Iterator[_Rounds]:
    study.check_model(model)
    if study.params.models[model].is_local:
        raise UserError(f"{model} runs on this machine, and has no batch interface. Run `cotscope run`.")
    with own_store(study.layout, model) as store, naming(**model_in_params(model)):
        Addresses(study.params.models[model], store).check()
        yield _Rounds(Replay(study, model, store))
