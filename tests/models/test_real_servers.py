"""The smallest embedded model, really run: in the embedded engine, and in llama.cpp's own server."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from cotscope import Model, UserError
from cotscope.models.embedded.engine import SLOTS
from cotscope.models.embedded.weights import gguf_file
from cotscope.models.endpoint import Endpoint
from cotscope.sweep.prefect.server import answers
from tests.support.server import free_port

pytestmark = pytest.mark.live
SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def weights():
    return gguf_file(Model(name=SMALLEST, engine="embedded"), Path())


def embedded(folder, **model):
    study = folder(conditions=["cot+correct"], lengths=[2], items=3)
    study.params["models"]["m"] = {"engine": "embedded", "max_tokens": 40, "examples": 2} | model
    return study


def test_a_users_file_is_keyed_by_its_hash_and_not_needed_again(folder, weights):
    study = embedded(folder, name="first.gguf")
    shutil.copy(weights, study.root / "first.gguf")
    before = study.outcomes()
    replies = pd.read_parquet(study.root / "data/replies/m")
    assert all(text.startswith("1. ") for text in replies["text"])
    children = [one for one in psutil.process_iter(["ppid", "cmdline"]) if one.info["ppid"] == os.getpid()]
    assert not [one for one in children if "cotscope.models.embedded.server" in (one.info["cmdline"] or [])]
    (study.root / "first.gguf").rename(study.root / "second.gguf")
    assert study.outcomes() == before
    study.params["models"]["m"]["name"] = "second.gguf"
    assert study.outcomes() == before
    assert len(pd.read_parquet(study.root / "data/replies/m")) == 3


def test_neither_the_examples_nor_an_items_history_is_read_twice(folder, monkeypatch):
    read, post = [], Endpoint._post

    async def watched(self, address, url, body, *more):
        status, answer, headers = await post(self, address, url, body, *more)
        if "messages" in body:
            read.append(answer["timings"]["prompt_n"])
            # The chain must go on whatever so small a model says.
            answer["choices"][0] |= {"finish_reason": "stop"}
            answer["choices"][0]["message"]["content"] += "\n{Result: 1}"
        return status, answer, headers

    monkeypatch.setattr(Endpoint, "_post", watched)
    study = embedded(folder, name=SMALLEST, max_tokens=8)
    study.experiment.update(conditions=["history-3+correct"], lengths=[12], items=SLOTS + 4)
    study.generate()
    opening, *calls = read
    assert len(calls) == 3 * (SLOTS + 4)
    # The added result and a chunk's prompt take up to 45 tokens; with an earlier turn they would take over 60.
    assert max(calls) <= 45 < opening / 4


def test_a_file_that_is_no_model_gets_a_message(folder):
    study = embedded(folder, name="broken.gguf")
    (study.root / "broken.gguf").write_text("not weights")
    with pytest.raises(UserError, match=r"cannot run broken\.gguf"):
        study.generate()


def test_the_embedded_context_can_overflow(folder):
    assert {row[3] for row in embedded(folder, name=SMALLEST, context=256, examples=6).outcomes()} == {"too_long"}


def test_llama_server_through_each_api_and_with_a_context_overflow(folder, weights, program, monkeypatch):
    address = f"http://127.0.0.1:{(port := free_port())}"
    command = [
        program("llama-server"),
        "-m",
        weights,
        "--port",
        str(port),
        "-c",
        "512",
        "-np",
        "1",
        "--api-key",
        "right",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not answers(address):
                assert process.poll() is None
                time.sleep(0.2)
            study = folder(f"{address}/v1", {"max_tokens": 16, "api_key_env": "KEY"}, lengths=[2, 500], items=1)
            monkeypatch.setenv("KEY", "wrong")
            with pytest.raises(UserError, match="refuses the API key in KEY"):
                study.generate()
            monkeypatch.setenv("KEY", "right")
            short, long = study.score().items().itertuples()
            ways = [{"stream": True}, {"api": "responses"}, {"api": "responses", "stream": True}]
            others = [
                folder(f"{address}/v1", study.model | way, name=str(number), lengths=[2, 500], items=1).score().items()
                for number, way in enumerate(ways)
            ]
        finally:
            process.kill()
    assert 0 < short.completion_tokens <= 16
    assert long.outcome == "too_long"
    for items in others:
        assert list(items["outcome"]) == [short.outcome, "too_long"]
        assert (items["prompt_tokens"][0], items["completion_tokens"][0]) == (
            short.prompt_tokens,
            short.completion_tokens,
        )


def test_the_embedded_engine_continues_a_prefill(folder):
    study = embedded(folder, name=SMALLEST)
    study.experiment.update(conditions=None, lengths=[8], items=2, probe={"views": ["errors"], "positions": 2})
    probes = study.score().items("probes")
    assert (len(probes), set(probes["method"])) == (8, {"prefill"})
    assert (probes["status"] == "scored").sum() >= 6
