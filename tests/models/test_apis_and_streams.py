"""The Responses API, streams and Azure's addresses give what plain chat gives."""

import asyncio
import json

import openai
import pandas as pd
import pytest
from openai.types.responses import ResponseCreateParams
from pydantic import TypeAdapter

import cotscope
from cotscope import Model, UserError
from cotscope.models.endpoint import Timeout
from cotscope.models.responses_api import as_responses_request
from cotscope.store.keys import Request
from tests.support.providers import UNFINISHED, Provider, Sent, chunk, faultless
from tests.support.server import RESET, error

WAYS = [{"stream": True}, {"api": "responses"}, {"api": "responses", "stream": True}]
KEPT = ["key", "text", "finish_reason", "prompt_tokens", "completion_tokens", "reasoning_tokens"]


def stored(study):
    return pd.read_parquet(study.root / "data/replies/m").sort_values("key")[KEPT].to_numpy().tolist()


@pytest.mark.parametrize("way", WAYS)
def test_each_way_stores_the_same_replies_under_the_same_keys(serve, folder, way):
    server, size = serve(Provider(thinks=30)), {"lengths": [3, 40], "items": 2}
    plain = folder(server.url, {"max_tokens": 100}, name="plain", **size)
    other = folder(server.url, {"max_tokens": 100} | way, **size)
    assert plain.outcomes() == other.outcomes()
    assert sorted(other.items()["outcome"]) == ["correct", "correct", "truncated", "truncated"]
    assert stored(plain) == stored(other)
    assert server.paths[-1] == ("/v1/responses" if "api" in way else "/v1/chat/completions")
    assert server.requests[-1].get("stream") == way.get("stream")


def test_a_request_with_tools_is_one_that_the_responses_api_takes():
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    chat = {
        "model": "m",
        "max_completion_tokens": 100,
        "reasoning_effort": "low",
        "tools": [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Look."}]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "Seen."},
        ],
    }
    request = as_responses_request(chat)
    assert TypeAdapter(ResponseCreateParams).validate_python(request).keys() == request.keys()
    assert [item["type"] for item in request["input"]] == ["message", "function_call", "function_call_output"]
    assert (request["max_output_tokens"], request["reasoning"], request["store"]) == (100, {"effort": "low"}, False)


@pytest.mark.parametrize(
    ("api", "path"), [("chat", "/openai/deployments/mine/chat/completions"), ("responses", "/openai/responses")]
)
def test_an_address_of_azures_keeps_its_query_and_takes_its_key(serve, folder, monkeypatch, api, path):
    monkeypatch.setenv("KEY", "secret")
    server = serve(Provider())
    url = server.url.replace("/v1", "/openai/deployments/mine/chat/completions?api-version=2025-04-01-preview")
    assert set(folder(url, {"api": api, "api_key_env": "KEY"}, items=1).score().items()["outcome"]) == {"correct"}
    assert (server.paths, server.headers[0]["api-key"]) == ([f"{path}?api-version=2025-04-01-preview"], "secret")


def test_any_other_query_is_refused_since_it_may_hold_a_key():
    with pytest.raises(UserError, match="no query but"):
        Model(name="m", base_url="https://example.com/v1?key=secret")


@pytest.mark.parametrize(
    ("message", "outcome"),
    [(UNFINISHED, "truncated"), ("Your request exceeded model token limit: 262144 (requested: 300000)", "too_long")],
)
def test_an_error_that_is_an_outcome(serve, folder, message, outcome):
    assert list(folder(serve(lambda _: error(400, message)).url, items=1).score().items()["outcome"]) == [outcome]


async def breaks():
    yield chunk({"content": "{Result: 99}"})
    yield RESET


async def ends_early():
    yield chunk({"content": "{Result: 99}"})


async def stalls():
    yield chunk({"content": "{Result: 99}"})
    await asyncio.sleep(30)


async def is_only_kept_alive():
    while True:
        yield b": waiting\n\n"
        await asyncio.sleep(0.02)


async def errs():
    yield chunk({"content": "{Result: 99}"})
    yield {"error": {"message": "The server had an error.", "type": "server_error"}}


@pytest.mark.parametrize("fault", [breaks, ends_early, stalls, is_only_kept_alive, errs])
def test_a_stream_that_fails_is_asked_again_and_its_half_is_never_the_reply(serve, folder, fault):
    server = serve(lambda body: fault() if len(server.requests) == 1 else Provider()(body))
    study = folder(server.url, {"stream": True}, {"timeout": 0.3}, items=1)
    assert (list(study.score().items()["outcome"]), len(server.requests)) == (["correct"], 2)


def test_streams_that_keep_breaking_count_against_the_cap(serve, folder):
    server = serve(lambda _: breaks())
    model = {"stream": True, "max_tokens": 1000, "price": {"input": 0, "output": 1000}}
    with pytest.raises(UserError, match="max_cost"):
        folder(server.url, model, {"max_cost": 2.5}, items=5).generate()
    assert len(server.requests) == 2


def test_a_stream_that_never_ends_is_cut_off_at_the_token_limit(serve, folder):
    async def endless(_):
        while True:
            yield chunk({"content": " a"})
            await asyncio.sleep(0)

    study = folder(serve(endless).url, {"stream": True, "max_tokens": 50}, items=1)
    assert list(study.score().items()["outcome"]) == ["truncated"]
    assert stored(study)[0][1] == " a" * 51


def test_a_slow_stream_may_outlast_the_time_out_and_a_break_after_its_end_loses_nothing(serve, folder):
    async def slow(body):
        for event in Sent(faultless(body)).chunks()[:-2]:
            data = f"data: {json.dumps(event)}\r\n\r\n".encode()
            yield data[:20]
            await asyncio.sleep(0.1)
            yield data[20:]
        await asyncio.sleep(0.05)
        yield RESET

    server = serve(slow)
    study = folder(server.url, {"stream": True}, {"timeout": 0.5}, items=1)
    assert (list(study.score().items()["outcome"]), len(server.requests)) == (["correct"], 1)


def test_the_default_time_out_allows_for_a_long_reply():
    request = Request("", {"max_tokens": 32_768})
    assert (Timeout(600, allows_for_length=True).of(request) > 3000, Timeout(600).of(request)) == (True, 600)


@pytest.mark.parametrize("client", [openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize("way", WAYS)
def test_a_client_of_the_users_goes_each_way(serve, client, way):
    server = serve(Provider())
    model = Model(name="m", base_url=server.url, **way)
    solver = cotscope.Solver(
        "count", model, chunk_size=5, store=False, client=client(base_url=server.url, api_key="key")
    )
    assert solver.solve(list("aabbaab")).answer == 4
    assert (server.paths[0].endswith("responses"), server.requests[0].get("stream")) == (
        "api" in way,
        way.get("stream"),
    )
