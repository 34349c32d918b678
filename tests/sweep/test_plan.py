import json

import pytest

from cotscope.messages import estimate_prompt_tokens
from cotscope.sweep.plan.estimates import Range, plan, resumed_chains
from cotscope.tasks.builtin.count import Count
from tests.support.agents import clerk
from tests.support.server import completion
from tests.support.solvers import perfect


def test_single_calls_are_counted_exactly_and_none_after_the_run(serve, folder):
    server = serve()
    study = folder(server.url, conditions=["direct", "cot", "ssq-1", "vote-3", "oracle-2"], lengths=[40])
    (before,) = plan(study.load())
    assert not server.requests
    assert (before.stored, before.calls) == (0, Range(70, 70, 70))
    (after,) = plan(study.generate().load())
    assert (after.stored, after.calls, after.cost, len(server.requests)) == (70, Range(), Range(), 70)


@pytest.mark.parametrize("behave", [perfect, lambda _: "no answer"])
@pytest.mark.parametrize("condition", ["ssq-3", "summary-2", "history-3", "filler-3", "foreign-3", "tot", "got"])
def test_the_range_holds_the_truth_for_chains(serve, folder, behave, condition):
    server = serve(behave)
    study = folder(server.url, conditions=[condition], items=5)
    (estimate,) = plan(study.load())
    study.generate()
    assert 0 < estimate.calls.low <= len(server.requests) <= estimate.calls.high


def test_the_range_of_prompt_tokens_allows_for_a_state_that_grows(serve, folder):
    server = serve()
    study = folder(server.url, tasks=["sort"], lengths=[100], conditions=["ssq-10"], items=2)
    (estimate,) = plan(study.load())
    study.generate()
    sent = sum(estimate_prompt_tokens(body["messages"]) for body in server.requests)
    assert estimate.prompt_tokens.likely == pytest.approx(sent, rel=0.1)
    assert sent < estimate.prompt_tokens.high


def test_stored_replies_show_how_the_server_counts_a_prompt(serve, folder):
    server = serve(lambda body: completion("{Result: 1}", usage=(estimate_prompt_tokens(body["messages"]) * 4 // 5, 5)))
    folder(server.url, items=3).generate()
    study = folder(server.url, items=10)
    (estimate,) = plan(study.load())
    study.generate()
    sent = sum(estimate_prompt_tokens(body["messages"]) for body in server.requests[3:])
    assert estimate.prompt_tokens.likely == pytest.approx(0.8 * sent, rel=0.02)


def test_the_summaries_of_a_conversation_count_towards_its_search(serve, folder):
    server = serve(clerk)
    study = folder(server.url, tasks=["orders"], lengths=[40], conditions=None, items=None, search=["fix"], target=0.9)
    (estimate,) = plan(study.load())
    study.generate()
    sent = sum(estimate_prompt_tokens(body["messages"]) for body in server.requests)
    assert sent / 2 < estimate.prompt_tokens.likely < 2 * sent


@pytest.mark.lengthy
def test_the_command_prices_what_is_left(folder):
    study = folder(model={"price": {"input": 0, "output": 100}, "max_tokens": 1000})
    (row,) = json.loads(study.sh("cotscope", "plan", "--json"))["plans"]
    assert row["cost"]["high"] == 10 * 1000 * 100 / 1e6
    assert row["sample_prompt"][0]["content"].startswith("Count how often")
    assert "$1.00" in study.sh("cotscope", "plan")


def test_a_new_reading_that_leads_to_a_call_never_bought_is_said_beforehand(serve, folder, monkeypatch):
    study = folder(serve().url, conditions=["ssq-2"]).generate()
    assert resumed_chains(plan(study.load())) is None
    monkeypatch.setattr(Count, "result_in", lambda *_: 99)
    assert "For 10 of the items" in resumed_chains(plan(study.load()))
