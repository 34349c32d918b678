"""A sweep in rounds: each holds the calls that can be made now, so a chain of N calls takes N rounds."""

import asyncio
import json
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from cotscope.core.params import Price
from cotscope.core.replies import Reply, estimate_prompt_tokens
from cotscope.errors import MODEL, UserError, at, model_in_params, naming, note
from cotscope.files import write_text
from cotscope.models.batch.api import ENDED, BatchApi
from cotscope.models.batch.files import BatchFiles, Result, keys_in, read_results
from cotscope.models.budget import Budget, price_of
from cotscope.models.responses import PassingFault, Responses
from cotscope.store.opening import batches, check_no_batch, check_pulled, own_store
from cotscope.study import Study
from cotscope.study.replay import Replay

T = TypeVar("T")
_FRUITLESS_ROUNDS = 3
_FIRST_CONTACT_SECONDS = 3


def export_round(study: Study, model: str, folder: Path) -> BatchFiles:
    """Write the next round's requests, for `vllm run-batch`."""
    with _opened(study, model) as replay:
        check_no_batch(study.layout, model)
        files = BatchFiles(folder, f"{model}-{uuid4().hex[:8]}")
        asyncio.run(_fill(replay, files, _budget(replay)))
        for path in files.paths:
            write_text(batches(study.layout, model) / f"{uuid4().hex}.keys", "\n".join(keys_in(path)))
        return files


def import_results(study: Study, model: str, paths: list[Path]) -> None:
    with _opened(study, model) as replay:
        asked = {key for path in batches(study.layout, model).glob("*.keys") for key in path.read_text().split()}
        for path in paths:
            with at(str(path)), path.open("rb") as lines:
                _, problem = _store(replay, read_results(lines, Responses(replay.model.name)), asked)
                if problem:
                    raise problem


def run_batches(study: Study, model: str, poll: float, wait: bool = True, round_size: int | None = None) -> bool:
    """Submit, collect and submit again until nothing is missing, which it says. A restart goes on where this was."""
    with _opened(study, model) as replay:
        folder, budget, rounds, fruitless = batches(study.layout, model), _budget(replay), None, 0
        replay.store.journal.writer = f"batch-{uuid4().hex[:12]}"
        while True:
            if not any(folder.glob("*.batch.json")):
                files = BatchFiles(folder, uuid4().hex)
                budget.recount(replay.store.journal.written_by(replay.store.journal.writer))
                asyncio.run(_fill(replay, files, budget, round_size))
                if not files.count:
                    return True
                note(f"{model}: submitting {files.count:,} calls.")
                rounds = rounds or _Rounds(replay, poll)
                for path in files.paths:
                    rounds.upload(path)
            rounds = rounds or _Rounds(replay, poll)
            stored = rounds.collect(sorted(folder.glob("*.batch.json")), wait)
            if stored is None:
                return False
            if (fruitless := 0 if stored else fruitless + 1) == _FRUITLESS_ROUNDS:
                raise UserError(f"{model}: {fruitless} rounds brought no reply. Run again when the server is well.")


class _Rounds:
    """A batch's ticket is on disk before the batch exists, so after any kill it can be found by its input file."""

    def __init__(self, replay: Replay, poll: float) -> None:
        self._replay = replay
        self._poll = poll
        self._answered = False
        with at("params.yaml"):
            self._api = BatchApi(replay.model, replay.study.params.run.timeout)

    def upload(self, path: Path) -> None:
        try:
            ticket = {"file": self._patiently(lambda: self._api.upload(path)), "keys": keys_in(path)}
        finally:
            path.unlink()
        write_text(path.with_suffix(".batch.json"), json.dumps(ticket))

    def collect(self, tickets: list[Path], wait: bool) -> int | None:
        """How many replies came; None if a batch is still running and `wait` is off."""
        stored, problems = 0, list[UserError]()
        while True:
            for path in list(tickets):
                if (ended := self._check(path)) is not None:
                    tickets.remove(path)
                    stored += ended[0]
                    problems += [ended[1]] if ended[1] else []
            if problems and not (tickets and wait):
                raise problems[0]
            if not tickets or not wait:
                return None if tickets else stored
            time.sleep(self._poll)

    def _check(self, path: Path) -> tuple[int, UserError | None] | None:
        ticket = json.loads(path.read_bytes())
        if "batch" not in ticket:
            ticket["batch"] = self._patiently(
                lambda: self._api.find(ticket["file"]) or self._create(path, ticket["file"])
            )
            write_text(path, json.dumps(ticket))
            note(f"{self._replay.slug}: waiting for batch {ticket['batch']}. It is safe to stop and run this again.")
        batch = self._patiently(lambda: self._api.status(ticket["batch"]))
        if batch.status not in ENDED:
            return None
        files = [file for file in (batch.output_file_id, batch.error_file_id) if file]
        lines = self._patiently(lambda: [line for file in files for line in self._api.download(file)])
        stored, problem = _store(self._replay, read_results(lines, self._api.responses), set(ticket["keys"]))
        path.unlink()
        if batch.status in ("failed", "cancelled"):
            causes = [str(error.message) for error in (batch.errors and batch.errors.data) or []]
            cause = self._api.responses.redact(" ".join(causes[:1]))
            problem = UserError(
                f"batch {batch.id} is {batch.status}. {cause} Run again; --round-size eases a queue limit."
            )
        return stored, problem

    def _create(self, ticket: Path, file: str) -> str:
        try:
            return self._api.create(file)
        except UserError:
            ticket.unlink()
            raise

    def _patiently(self, call: Callable[[], T]) -> T:
        def is_over(state: RetryCallState) -> bool:
            patience = self._replay.study.params.run.patience if self._answered else _FIRST_CONTACT_SECONDS
            return (state.seconds_since_start or 0) > patience

        def wait(state: RetryCallState) -> float:
            fault: Any = state.outcome and state.outcome.exception()
            return fault.wait or min(self._poll, 5 if self._answered else 0.5)

        try:
            result = Retrying(stop=is_over, wait=wait, retry=retry_if_exception_type(PassingFault), reraise=True)(call)
        except PassingFault as fault:
            raise UserError(f"{fault}. Check base_url, and run this again.", at=MODEL) from None
        self._answered = True
        return result


@contextmanager
def _opened(study: Study, model: str) -> Iterator[Replay]:
    study.check_model(model)
    if study.params.models[model].engine == "embedded":
        raise UserError(f"{model} is embedded, and has no batch interface. Run `cotscope run`.")
    with own_store(study.layout, model) as store, naming(**model_in_params(model)):
        yield Replay(study, model, store)


def _budget(replay: Replay) -> Budget:
    """A list price is halved, as for OpenAI's batches; one in params stands."""
    price = price_of(replay.model)
    if price and not replay.model.price:
        price = Price(input=price.input / 2, output=price.output / 2)
    return Budget(replay.model, replay.study.params.run, price)


async def _fill(replay: Replay, files: BatchFiles, budget: Budget, most: int | None = None) -> None:
    """Until it is collected, a call counts against the budget as if it reached the token limit."""
    seen: set[str] = set()
    for shard in replay.study.shards(replay.slug):
        for request in [request async for replayed in replay.run(shard) for request in replayed.missing]:
            if not seen:
                check_pulled(replay.study.layout, replay.slug)
            if request.key in seen:
                continue
            seen.add(request.key)
            priced = budget.run.max_cost is not None
            worst = budget.worst(estimate_prompt_tokens(request.body["messages"])) if priced else 0.0
            if (reason := budget.exceeded(worst)) or files.count == most:
                if reason and not files.count:
                    raise reason
                files.flush()
                return
            budget.charge(worst)
            files.add(request)
    files.flush()


def _store(replay: Replay, results: Iterable[Result], asked: Container[str]) -> tuple[int, UserError | None]:
    """Every good reply is stored before any problem is raised."""
    journal, stored, failed, problem = replay.store.journal, 0, 0, None
    for key, outcome in results:
        if key is not None and key not in asked:
            outcome = UserError(f'"{key[:40]}" was not exported for {replay.slug} in this study. Check model and file.')
        if isinstance(outcome, Reply):
            stored += 1
            if replay.store.get(outcome.key) is None:
                journal.put(outcome)
        else:
            failed += 1
            problem = problem or (outcome if isinstance(outcome, UserError) else None)
    journal.close()
    note(
        f"{replay.slug}: {stored:,} replies stored" + (f"; {failed:,} failed and are still to ask." if failed else ".")
    )
    return stored, problem
