"""The JSON Lines envelope that OpenAI's Batch API and `vllm run-batch` share. A request's `custom_id` is its key."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cotscope.errors import UserError
from cotscope.models.dialects import Dialect
from cotscope.models.faults import PassingFault
from cotscope.models.responses import Responses
from cotscope.params.model import Model
from cotscope.replies import Reply
from cotscope.store.keys import Request

MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000


class Result(NamedTuple):
    """A reply, or the fault that stands in its place. `key` is None for a line that cannot be read."""

    key: str | None
    outcome: Reply | PassingFault | UserError


class BatchFiles:
    """Writes requests to as many files as the limits make necessary."""

    def __init__(self, folder: Path, stem: str, model: Model) -> None:
        self.paths: list[Path] = []
        self.count = 0
        self._folder, self._stem = folder, stem
        self._address, self._dialect = model.base_url[0], Dialect(model.api)
        self._held: list[bytes] = []
        self._bytes = 0

    def add(self, request: Request) -> None:
        url, body = f"/v1{self._dialect.path}", self._dialect.body(self._address, request.body)
        line = json.dumps({"custom_id": request.key, "method": "POST", "url": url, "body": body}).encode() + b"\n"
        if len(self._held) == MAX_REQUESTS or self._bytes + len(line) > MAX_BYTES:
            self.flush()
        self._held.append(line)
        self._bytes += len(line)
        self.count += 1

    def flush(self) -> None:
        if self._held:
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / f"{self._stem}-{len(self.paths) + 1}.jsonl"
            self.paths.append(path)
            with path.open("xb") as file:
                file.writelines(self._held)
            self._held, self._bytes = [], 0


def keys_in(path: Path) -> list[str]:
    with path.open("rb") as file:
        return [json.loads(line)["custom_id"] for line in file]


def read_results(lines: Iterable[bytes], responses: Responses) -> Iterator[Result]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            key, response, error = str(entry["custom_id"]), entry["response"] or {}, entry.get("error")
            # An expired request has no status at all; vLLM puts its errors beside the response.
            status, body = int(response.get("status_code") or 500), response.get("body")
        except (ValueError, KeyError, TypeError, AttributeError):
            yield Result(None, UserError(f"line {number} is not a batch result with a custom_id and a response."))
            continue
        if error and not body:
            body = error if isinstance(error, dict) and "error" in error else {"error": error}
        try:
            yield Result(key, responses.read(Request(key, {}), status, body, {}, "the batch"))
        except (PassingFault, UserError) as fault:
            yield Result(key, fault)
