"""OpenAI's Batch API."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai
from openai.types import Batch

from cotscope.errors import UserError
from cotscope.models.dialects import Dialect, key_header
from cotscope.models.endpoint import api_key
from cotscope.models.faults import PassingFault
from cotscope.models.responses import Responses
from cotscope.params.model import Model
from cotscope.params.urls import is_loopback
from cotscope.store.keys import Request

ENDED = ("completed", "expired", "cancelled", "failed")
_FILE_NOT_READY = re.compile(
    r"\bpending\b|completed file import|not (?:yet )?(?:been )?processed|being processed", re.I
)


class BatchApi:
    """A provider's Batch API.

    Nothing is retried here: creating a batch twice would pay for it twice.
    """

    def __init__(self, model: Model, timeout: float) -> None:
        variable, secret = api_key(model)
        self.responses = Responses(model.name, variable, secret)
        self._address = address = model.base_url[0]
        self._endpoint: Any = f"/v1{Dialect(model.api).path}"
        if re.search(r"(?:^|\.)together\.(?:ai|xyz)$", urlsplit(address).hostname or ""):
            raise self._unsupported()
        http = openai.DefaultHttpxClient(trust_env=not is_loopback(address))
        base, _, query = address.partition("?")
        self._client = openai.OpenAI(
            api_key=secret or "none",
            base_url=base,
            default_query=dict(parse_qsl(query)),
            default_headers=key_header(address, secret or "none"),
            max_retries=0,
            timeout=timeout,
            http_client=http,
        )

    def upload(self, path: Path) -> str:
        with self._translated(), path.open("rb") as file:
            return self._client.files.create(file=file, purpose="batch").id

    def find(self, file_id: str) -> str | None:
        with self._translated():
            return next((one.id for one in self._client.batches.list(limit=100) if one.input_file_id == file_id), None)

    def create(self, file_id: str) -> str:
        """Azure takes a while to process a file, and refuses a batch until then."""
        with self._translated():
            with suppress(openai.APIStatusError):
                if str(self._client.files.retrieve(file_id).status).lower() in ("pending", "running"):
                    raise PassingFault("the batch's file is still being processed")
            return self._client.batches.create(
                input_file_id=file_id, endpoint=self._endpoint, completion_window="24h"
            ).id

    def status(self, batch_id: str) -> Batch:
        with self._translated():
            batch = self._client.batches.retrieve(batch_id)
        return batch.model_copy(update={"status": str(batch.status).lower()})

    def download(self, file_id: str) -> list[bytes] | None:
        """None where the server no longer has the file."""
        with self._translated():
            try:
                return self._client.files.content(file_id).read().split(b"\n")
            except openai.APIStatusError as error:
                gone = error.status_code == 400 and re.search("expired|deleted", str(error.body))
                if gone or error.status_code in (404, 410):
                    return None
                raise

    def _unsupported(self) -> UserError:
        return UserError(
            f"the batch API at {self._address} differs from OpenAI's, and is not supported. Use `cotscope run`, or "
            "submit the files of `cotscope batch export` yourself."
        )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except openai.APIConnectionError:
            raise PassingFault(f"no answer from {self._address}") from None
        except openai.APIStatusError as error:
            status, said = error.status_code, str(error.body)
            if status in (404, 405):
                raise UserError(
                    f"{self._address} has no Batch API that is supported, or not this batch. "
                    "Use `cotscope run`, or for vLLM `cotscope batch export`."
                ) from None
            if status in (400, 422) and _FILE_NOT_READY.search(said):
                raise PassingFault("the batch's file is still being processed") from None
            if status in (400, 422) and "purpose" in said:
                raise self._unsupported() from None
            self.responses.read(Request("", {}), status, {"error": error.body}, error.response.headers, self._address)
            raise PassingFault(f"{self._address} answered {status}") from None
