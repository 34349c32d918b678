"""Faults that look like others, each told by its own cause."""

import httpx
import huggingface_hub
import pytest
from huggingface_hub.errors import GatedRepoError

from cotscope import UserError
from cotscope.models.server_process import cause_of_end
from cotscope.store.weights import fetch
from tests.support.server import error


def test_a_model_that_only_the_responses_api_serves(serve, folder):
    server = serve(lambda _: error(404, "This model is only supported in v1/responses and not in v1/chat/completions."))
    with pytest.raises(UserError, match='needs the Responses API\\. Write `api: "responses"`'):
        folder(server.url).generate()


def test_a_gated_repository(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise GatedRepoError("401", response=httpx.Response(401, request=httpx.Request("GET", "http://127.0.0.1")))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(UserError, match=r"is gated.*HF_TOKEN"):
        fetch("some/model", "main", tmp_path, tensors=False)


def test_a_processor_without_the_instructions():
    assert "AVX2" in cause_of_end(-4, "loading the model")
