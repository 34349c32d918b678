"""Batches at a provider. A note of each is on disk before the batch exists, so after any kill it can be found."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from cotscope.errors import MODEL, UserError, at, note
from cotscope.files import write_text
from cotscope.models.batch.api import ENDED, BatchApi
from cotscope.models.batch.files import Result, keys_in, read_results
from cotscope.models.faults import PassingFault
from cotscope.store.ledger import Spent
from cotscope.study.replay import Replay

T = TypeVar("T")
_FIRST_CONTACT_SECONDS = 3


class EndedBatch(NamedTuple):
    """What a batch has brought.

    `held` is what the batch was entered in the ledger with. `lost` says that a file of results has expired.
    """

    keys: list[str]
    results: list[Result]
    held: Spent
    lost: bool
    problem: UserError | None


class Submissions:
    """Submits a model's batches, and looks after them."""

    def __init__(self, replay: Replay, poll: float) -> None:
        self._replay = replay
        self._poll = poll
        self._answered = False
        with at("params.yaml"):
            self._api = BatchApi(replay.model, replay.study.params.run.timeout)

    def upload(self, path: Path, worst: Callable[[str], float]) -> None:
        """Until it is collected, the batch stands in the ledger at its worst."""
        try:
            keys, file = keys_in(path), self._patiently(lambda: self._api.upload(path))
        finally:
            path.unlink()
        held = Spent(len(keys), sum(map(worst, keys)))
        self._enter(held)
        write_text(path.with_suffix(".batch.json"), json.dumps({"file": file, "keys": keys, "held": held}))

    def check(self, path: Path) -> EndedBatch | None:
        """None while the batch is running."""
        submission = json.loads(path.read_bytes())
        held = Spent(*submission.get("held", ()))
        if "batch" not in submission:
            submission["batch"] = self._patiently(
                lambda: self._api.find(submission["file"]) or self._create(path, submission["file"], held)
            )
            write_text(path, json.dumps(submission))
            note(
                f"{self._replay.slug}: waiting for batch {submission['batch']}. It is safe to stop and run this again."
            )
        batch = self._patiently(lambda: self._api.status(submission["batch"]))
        if batch.status not in ENDED:
            return None
        names = [name for name in (batch.output_file_id, batch.error_file_id) if name]
        files = self._patiently(lambda: [self._api.download(name) for name in names])
        lost = None in files
        if lost:
            note(f"warning: a file of batch {batch.id} has expired on the server. Its calls are asked again.")
        problem = None
        if batch.status in ("failed", "cancelled"):
            causes = [str(error.message) for error in (batch.errors and batch.errors.data) or []]
            cause = self._api.responses.redact(" ".join(causes[:1]))
            problem = UserError(
                f"batch {batch.id} is {batch.status}. {cause} Run again; --round-size eases a queue limit."
            )
        results = list(read_results((line for lines in files for line in lines or ()), self._api.responses))
        return EndedBatch(submission["keys"], results, held, lost, problem)

    def close(self, path: Path, held: Spent) -> None:
        path.unlink()
        self._enter(-held)

    def _enter(self, amount: Spent) -> None:
        # Under a writer of its own, since another run may be the one that collects the batch.
        self._replay.store.journal.ledger.close()
        self._replay.store.journal.ledger.enter(amount, "submitted")
        self._replay.store.journal.ledger.close()

    def _create(self, submission: Path, file: str, held: Spent) -> str:
        try:
            return self._api.create(file)
        except UserError:
            self.close(submission, held)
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
            raise UserError(f"{fault}. Run this again later, or check base_url.", at=MODEL) from None
        self._answered = True
        return result
