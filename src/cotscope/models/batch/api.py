"""OpenAI's Batch API."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import openai
from openai.types import Batch

from cotscope.core.params import Model
from cotscope.errors import UserError
from cotscope.models.endpoint import api_key
from cotscope.models.responses import PassingFault, Responses

ENDED = ("completed", "expired", "cancelled", "failed")


class BatchApi:
    """Nothing is retried here: creating a batch twice would pay for it twice."""

    def __init__(self, model: Model, timeout: float) -> None:
        variable, secret = api_key(model)
        self.responses = Responses(model.name, variable, secret)
        self._address = model.base_url[0]
        self._client = openai.OpenAI(api_key=secret or "none", base_url=self._address, max_retries=0, timeout=timeout)

    def upload(self, path: Path) -> str:
        with self._translated(), path.open("rb") as file:
            return self._client.files.create(file=file, purpose="batch").id

    def find(self, file_id: str) -> str | None:
        with self._translated():
            return next((one.id for one in self._client.batches.list(limit=100) if one.input_file_id == file_id), None)

    def create(self, file_id: str) -> str:
        with self._translated():
            return self._client.batches.create(
                input_file_id=file_id, endpoint="/v1/chat/completions", completion_window="24h"
            ).id

    def status(self, batch_id: str) -> Batch:
        with self._translated():
            return self._client.batches.retrieve(batch_id)

    def download(self, file_id: str) -> list[bytes]:
        with self._translated():
            return self._client.files.content(file_id).read().split(b"\n")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except openai.APIConnectionError:
            raise PassingFault(f"no answer from {self._address}") from None
        except openai.APIStatusError as error:
            if error.status_code in (404, 405):
                raise UserError(
                    f"{self._address} has no Batch API, or not this batch. For vLLM, use `cotscope batch export`."
                ) from None
            self.responses.read("", error.status_code, {"error": error.body}, error.response.headers, self._address)
            raise PassingFault(f"{self._address} answered {error.status_code}") from None
