"""What real servers send, each against a loopback server."""

import asyncio
import os
import time
from email.utils import formatdate
from itertools import pairwise
from random import Random

import pandas as pd
import pytest
from aiohttp import web

from cotscope import Model, UserError
from cotscope.analysis.causes.explanation import diagnose
from cotscope.analysis.scores import read_scores
from cotscope.messages import user
from cotscope.models.endpoint import api_key
from cotscope.params.urls import proxy_for
from cotscope.replies import Reply, looks_cut
from tests.support.server import RESET, completion, error, free_port
from tests.support.solvers import counting, erratic, perfect, problem

VLLM_OVERFLOW = {"object": "error", "message": "This model's maximum context length is 4096 tokens.", "code": 400}
SGLANG = (
    "Requested token count exceeds the model's maximum context length of {} tokens. "
    "You requested {} tokens from the input messages and {} tokens for the completion."
)


def plain_error(status, text):
    return web.json_response({"error": text}, status=status)


def gemini(status, message, *details):
    return web.json_response([{"error": {"code": status, "message": message, "details": details}}], status=status)


def stored(study):
    return pd.read_parquet(study.root / "data/replies/m")


@pytest.mark.parametrize(
    ("respond", "outcome"),
    [
        (lambda right: completion(right, reasoning="{Result: 99}"), "correct"),
        (lambda right: completion("", reasoning_content=right), "unparsed"),
        (lambda right: completion(f"{{Result: 99}}</think>{right}"), "correct"),
        (lambda right: completion(f"<think>{right}"), "unparsed"),
        (lambda right: completion(right, "length"), "truncated"),
        (lambda right: completion(None, "length"), "truncated"),
        (lambda right: completion(""), "unparsed"),
        (lambda right: completion(right, "eos"), "correct"),
        (lambda right: completion([{"type": "text", "text": right}]), "correct"),
        (lambda right: completion(f"\ud83d {right}"), "correct"),
        (lambda right: completion(right, "content_filter"), "refused"),
        (lambda right: completion(None, refusal="I will not."), "refused"),
        (lambda right: error(403, "Flagged.", metadata={"reasons": ["x"]}), "refused"),
        (lambda right: error(400, "Too long.", code="context_length_exceeded"), "too_long"),
        (lambda right: web.json_response(VLLM_OVERFLOW, status=400), "too_long"),
        (lambda right: error(400, "Too long.", type="exceed_context_size_error"), "too_long"),
        (lambda right: error(500, "Too long.", type="exceed_context_size_error"), "too_long"),
        (lambda right: error(500, "prediction aborted, token repeat limit reached"), "truncated"),
        (lambda right: completion(right, None, usage=(0, 0)), "truncated"),
        (lambda right: completion("1. a", "MAX_TOKENS"), "truncated"),
        (lambda right: completion(right, "STOP"), "correct"),
        (lambda right: {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}, "refused"),
        (lambda right: {"choices": [{"finish_reason": "length"}]}, "truncated"),
        (lambda right: completion(right, "content_filter: RECITATION"), "refused"),
        (lambda right: plain_error(400, "The initial prompt is greater than the context length."), "too_long"),
        (lambda right: error(400, "the prompt is longer than the context length currently available"), "too_long"),
        (lambda right: error(400, "The input (300 tokens) is longer than the model's context length (9)."), "too_long"),
        (lambda right: error(400, SGLANG.format(8192, 8000, 500)), "too_long"),
        (lambda right: completion("1. a -> 1\n" * 200_000 + right), "truncated"),
    ],
)
def test_a_reply_is_stored_with_its_outcome(serve, folder, respond, outcome):
    server = serve(lambda body: respond(perfect(body)))
    study = folder(server.url, items=1)
    assert study.outcomes()[0][3] == outcome
    study.generate()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply", [completion("A", reasoning="R"), completion("A", reasoning_content="R"), completion("<think>R</think>A")]
)
def test_reasoning_is_stored_apart(serve, folder, reply):
    (row,) = stored(folder(serve(lambda _: reply).url, items=1).generate()).itertuples()
    assert row.text == "A"
    assert "R" in row.reasoning


def test_tokens_without_usage_are_unknown_not_zero(serve, folder):
    study = folder(serve(lambda body: completion(perfect(body), usage=None)).url).score()
    assert study.items()["completion_tokens"].isna().all()


async def hang(right):
    await asyncio.sleep(1.5)
    return right


PASSING = [
    *(
        lambda right, end=end: completion("{Result: 99}", end)
        for end in ("abort", "error", "insufficient_system_resource")
    ),
    *(lambda right, status=status: error(status, "Try later.") for status in (200, 408, 409, 498, 500, 502, 503)),
    lambda right: {"choices": []},
    lambda right: web.Response(),
    lambda right: web.Response(text="<html>Bad gateway</html>", content_type="text/html"),
    lambda right: error(429, "Slow down.", {"retry-after-ms": "10"}),
    lambda right: error(429, "Slow down.", {"Retry-After": "0"}),
    lambda right: error(429, "Slow down."),
    lambda right: error(402, "Credit is held for calls in flight.", {"Retry-After": "0"}),
    lambda right: RESET,
    hang,
]


@pytest.mark.lengthy
def test_passing_faults_change_no_table(serve, folder):
    rng, drawn = Random(0), set()

    def faulty(body):
        if rng.random() >= 0.3:
            return erratic(body)
        drawn.add(fault := rng.choice(PASSING))
        return fault(erratic(body))

    design = {"tasks": ["count", "parity"], "conditions": ["cot", "ssq-2"], "items": 50, "report": "sui"}
    clean = folder(serve(erratic).url, name="clean", **design).report()
    shaken = folder(serve(faulty).url, run={"timeout": 1}, **design).report()
    assert len(drawn) == len(PASSING)
    assert shaken.tables() == clean.tables()


@pytest.mark.parametrize(
    ("respond", "words"),
    [
        (lambda: error(401, "Bad key."), "refuses the API key in MY_KEY"),
        (lambda: error(403, "Forbidden."), "refuses the API key in MY_KEY"),
        (lambda: error(404, "No such model."), '"scripted" was not found'),
        (lambda: error(402, "Pay."), "no credit"),
        (lambda: error(200, "Pay.", code=402), "no credit"),
        (
            lambda: error(
                400, "The maximum context length is 4096 tokens (9 in the messages, 4096 in the completion)."
            ),
            "Write `max_tokens: 2048`",
        ),
        (lambda: error(429, "Quota.", type="insufficient_quota"), "no credit"),
        (lambda: error(429, "Quota.", code="insufficient_quota"), "no credit"),
        (lambda: error(429, "Request too large for gpt-4o on tokens per min."), "waiting cannot help"),
        (
            lambda: error(400, "'max_tokens' is not supported. Use 'max_completion_tokens'."),
            "Write `max_completion_tokens: 4096` in place of max_tokens",
        ),
        (lambda: error(400, "Unsupported value.", param="temperature"), "temperature: null"),
        (lambda: error(429, "Daily limit.", {"Retry-After": "86400"}), "a wait of 86400 s"),
        (lambda: error(429, "Please try again in 7h12m3s."), "a wait of 25923 s"),
        (lambda: gemini(429, "Retry in 9s.", {"violations": [{"quotaId": "RequestsPerDayPerProject"}]}), "day's quota"),
        (lambda: gemini(400, "Please pass a valid API key"), "refuses the API key in MY_KEY"),
        (lambda: plain_error(200, "Unexpected endpoint or method. (POST /chat/completions)"), r"base_url: .*/v1"),
        (
            lambda: error(400, SGLANG.format(4096, 200, 4096)),
            "leaves the prompt no room.*Write `max_tokens: 2(048|100)`",
        ),
        (
            lambda: error(400, SGLANG.format(4200, 200, 4096)),
            "leaves the prompt no room.*Write `max_tokens: 2(048|100)`",
        ),
        (
            lambda: error(400, "max_completion_tokens is too large: 4096.This model supports at most 2304."),
            "Write `max_tokens: 2304`",
        ),
        (lambda: error(400, "`temperature` is deprecated for this model."), "temperature: null"),
        (lambda: error(400, "Gone.", code="model_decommissioned"), "not retired"),
    ],
)
@pytest.mark.lengthy
def test_a_lasting_fault_stops_within_one_wave(serve, folder, monkeypatch, respond, words):
    monkeypatch.setenv("MY_KEY", "secret-key-123")
    server = serve(lambda body: perfect(body) if len(server.requests) <= 20 else respond(), delay=0.01)
    study = folder(server.url, {"api_key_env": "MY_KEY"}, {"concurrency": 4}, items=200)
    with pytest.raises(UserError, match=words):
        study.generate()
    failed = len(server.requests)
    assert failed <= 20 + 4
    server.behave = perfect
    assert {row[3] for row in study.outcomes()} == {"correct"}
    assert len(server.requests) - failed <= 200 - 20 + 4


def test_settings_are_sent_as_given(serve, folder):
    server = serve()
    settings = {"max_completion_tokens": 99, "temperature": None, "extra_body": {"provider": {"order": ["x"]}}}
    folder(server.url, settings, conditions=["cot", "vote-1"], items=1).generate()
    greedy, sampled = ({key: body[key] for key in body.keys() - {"messages"}} for body in server.requests)
    assert greedy == {"model": "scripted", "max_completion_tokens": 99, "provider": {"order": ["x"]}}
    assert sampled == greedy | {"temperature": 0.7}


def test_openais_key_goes_to_openai_only(serve, folder, monkeypatch):
    with pytest.raises(UserError, match="no API key in OPENAI_API_KEY"):
        api_key(Model(name="gpt-4o"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    assert api_key(Model(name="gpt-4o")) == ("OPENAI_API_KEY", "sk-private")
    server = serve()
    folder(server.url).generate()
    assert server.keys == {None}


def test_a_later_models_missing_key_is_found_before_any_call(serve, folder):
    server = serve()
    study = folder(server.url)
    study.params["models"]["later"] = study.model | {"api_key_env": "NOT_SET"}
    with pytest.raises(UserError, match=r"models\.later: there is no API key in NOT_SET"):
        study.generate()
    assert not server.requests


def test_an_address_where_nothing_listens(folder):
    url = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(UserError, match=f"base_url: nothing takes a connection at {url}"):
        folder(url).generate()


def test_calls_are_spread_over_the_addresses_that_answer(serve, folder):
    first, second = serve(delay=0.01), serve(delay=0.01)
    folder([first.url, f"http://127.0.0.1:{free_port()}/v1", second.url], run={"concurrency": 8}, items=100).generate()
    assert len(first.requests) + len(second.requests) == 100
    assert min(len(first.requests), len(second.requests)) > 25


def test_an_address_that_fails_fast_does_not_draw_the_calls(serve, folder):
    sick, well = serve(lambda _: error(503)), serve(delay=0.01)
    folder([sick.url, well.url], run={"concurrency": 2, "patience": 2}, items=40).generate()
    assert len(sick.requests) <= 4


@pytest.mark.lengthy
def test_a_call_that_always_times_out_is_given_up_after_the_others(serve, folder):
    server = serve(lambda body: hang("") if body == server.requests[0] else perfect(body))
    with pytest.raises(UserError, match=r"5 times\. Raise run\.timeout"):
        folder(server.url, run={"timeout": 0.3}, lengths=[30]).generate()
    assert len(server.requests) == 9 + 5


def test_one_unlucky_call_does_not_end_a_sweep_but_no_success_does(serve, folder):
    server = serve(lambda body: error(500) if 1 < len(server.requests) < 7 else perfect(body))
    folder(server.url, items=3, name="unlucky").generate()
    with pytest.raises(UserError, match=r"no call has succeeded for 0\.5 s.*503 Down"):
        folder(serve(lambda _: error(503, "Down.")).url, run={"patience": 0.5}).generate()


@pytest.mark.parametrize("form", ["seconds", "date", "milliseconds", "message", "details"])
@pytest.mark.lengthy
def test_retry_after_pauses_the_whole_sweep(serve, folder, form):
    def throttle_once(body):
        if len(server.requests) == 3 and form == "message":
            return gemini(429, "You exceeded your current quota.\nPlease retry in 1.04s.")
        if len(server.requests) == 3 and form == "details":
            return gemini(429, "You exceeded your current quota.", {"retryDelay": "1s"})
        spelling = {"seconds": "1", "date": formatdate(time.time() + 2, usegmt=True)}
        headers = {"Retry-After": spelling[form]} if form in spelling else {"retry-after-ms": "1000"}
        return error(429, "Slow down.", headers) if len(server.requests) == 3 else perfect(body)

    server = serve(throttle_once)
    folder(server.url, run={"concurrency": 1}).generate()
    assert server.times[3] - server.times[2] >= 0.95


@pytest.mark.lengthy
def test_concurrency_backs_off_and_recovers(serve, folder):
    crowds = []

    def crowded(body):
        crowds.append(server.in_flight)
        refuse = len(server.requests) < 150 and server.in_flight > 3
        return error(429, "Busy.", {"retry-after-ms": "30"}) if refuse else perfect(body)

    server = serve(crowded, delay=0.03)
    folder(server.url, run={"concurrency": 16}, items=400).generate()
    assert max(crowds[60:140]) <= 8
    assert max(crowds[-100:]) >= 14
    assert server.peak <= 16


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 1200 * 60}])
@pytest.mark.lengthy
def test_a_rate_is_not_exceeded(serve, folder, limit):
    server = serve()
    folder(server.url, {"max_tokens": 10}, limit, items=30).generate()
    assert sum(later - earlier for earlier, later in pairwise(server.times)) >= 26 * 0.05


def test_an_overflow_is_asked_again_only_on_request(serve, folder):
    server = serve(lambda _: error(400, "Too long.", code="context_length_exceeded"))
    study = folder(server.url, items=2).generate()
    assert {row[3] for row in study.outcomes()} == {"too_long"}
    os.environ["COTSCOPE_RETRY_TOO_LONG"] = "1"
    study.generate()
    assert len(server.requests) == 4
    server.behave = perfect
    study.generate()
    del os.environ["COTSCOPE_RETRY_TOO_LONG"]
    assert {row[3] for row in study.outcomes()} == {"correct"}
    assert len(server.requests) == len(stored(study)) == 6


@pytest.mark.lengthy
def test_silent_changes_are_warned_of(serve, folder, capsys):
    server = serve(lambda body: completion(perfect(body), usage=(100, 5), model=f"copy-{len(server.requests) % 2}"))
    folder(server.url, run={"concurrency": 1}, lengths=[400]).report()
    said = capsys.readouterr().err
    assert "may be cutting prompts" in said
    assert "several models served this cell (copy-0, copy-1)" in said


@pytest.mark.lengthy
def test_a_server_that_takes_one_call_at_a_time_gets_fewer(serve, folder):
    turn = asyncio.Lock()

    async def queueing(body):
        async with turn:
            await asyncio.sleep(0.02)
        return perfect(body)

    server = serve(queueing)
    assert len(folder(server.url, run={"timeout": 0.6}, lengths=[30], items=120).outcomes()) == 120
    assert len(server.requests) < 120 + 100


def dropping(context):
    """As Ollama: the oldest turns go until the prompt fits, and only the count shows it."""

    def count(messages):
        return sum(len(message["content"]) // 2 + 4 for message in messages)

    def behave(body):
        messages = body["messages"]
        while len(messages) > 1 and count(messages) > context:
            messages = messages[1:]
        return completion(
            counting(body, lambda _: len(messages) > 4 or len(problem(body)[2]) > 50), usage=(count(messages), 9)
        )

    return behave


@pytest.mark.parametrize(("context", "has_cut_prompts"), [(1250, True), (500, True), (9999, False)])
@pytest.mark.lengthy
def test_dropped_turns_are_found_and_no_cause_is_named_from_them(serve, folder, context, has_cut_prompts):
    """Under the first context only the last call of a history loses anything, and that is a quarter of it."""
    conditions = ["cot", "history-4", "filler-4", "ssq-4"]
    study = folder(serve(dropping(context)).url, lengths=[80], conditions=conditions, items=30).score()
    (diagnosis,) = diagnose(read_scores(study.root / "data/scores").experiments[0])
    assert (diagnosis.obstacle == "cut_prompts", diagnosis.cells["history"].has_cut_prompts) == (
        has_cut_prompts,
        has_cut_prompts,
    )
    assert not diagnosis.cells["ssq"].has_cut_prompts


@pytest.mark.parametrize(("counted", "is_cut"), [(2990, False), (840, True), (700, True), (752, False)])
def test_a_prompt_that_is_cut_to_an_unusual_size_is_found(counted, is_cut):
    """It has 3,000 characters and about as many tokens, so a server that counts characters says about 750."""
    assert looks_cut([user("7, " * 1000)], Reply(prompt_tokens=counted)) == is_cut


@pytest.mark.lengthy
def test_a_server_that_counts_four_characters_as_a_token_is_not_said_to_cut_prompts(serve, folder, capsys):
    def behave(body):
        characters = sum(len(message["content"]) for message in body["messages"])
        return completion(perfect(body), usage=(characters // 4, 9))

    study = folder(serve(behave).url, lengths=[400], conditions=["cot", "history-4", "filler-4"], items=3).score()
    assert [cell.cut_prompts for cell in read_scores(study.root / "data/scores").about.cells] == [0, 0, 0]
    assert "may be cutting prompts" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("address", "proxied"),
    [("localhost", False), ("127.0.0.2", False), ("[::1]", False), ("0.0.0.0", False), ("model.example", True)],
)
def test_loopback_is_never_proxied(monkeypatch, address, proxied):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    assert bool(proxy_for(f"http://{address}:8000/v1")) == proxied
