import asyncio
import os
import shutil
import signal
from random import Random

import pandas as pd
import pytest

from cotscope import Model, UserError
from cotscope.models.budget import Budget
from cotscope.models.prices import price_of
from cotscope.params.model import Price
from cotscope.params.sections import Run
from cotscope.replies import Reply
from cotscope.store import Journal
from tests.support.processes import living_in, prepared, start, wait_for
from tests.support.server import RESET, completion, error
from tests.support.solvers import perfect

# A reply token costs $0.001, so a reply at the token limit $0.05.
PRICED = {"price": {"input": 0, "output": 1000}, "max_tokens": 50}


def test_max_calls_is_exact_and_the_next_run_goes_on(serve, folder):
    server = serve(delay=0.01)
    study = folder(server.url, run={"max_calls": 25}, conditions=["ssq-2"], items=20, lengths=[40])
    with pytest.raises(UserError, match=r"stopped at run\.max_calls after 25 calls"):
        study.generate()
    assert len(server.requests) == 25
    study.generate()
    assert len(server.requests) == 40


def test_a_budget_that_just_suffices_is_no_failure(serve, folder):
    assert len(folder(serve().url, run={"max_calls": 10}).outcomes()) == 10


def test_max_cost_is_never_passed_and_nearly_used(serve, folder):
    """Each reply has 10 tokens and costs $0.01; one at the token limit would cost $0.05."""
    server = serve(delay=0.01)
    study = folder(server.url, {"price": {"input": 0, "output": 1000}, "max_tokens": 50}, {"max_cost": 0.3}, items=99)
    with pytest.raises(UserError, match=r"stopped at run\.max_cost"):
        study.generate()
    assert 25 <= len(server.requests) <= 30


def test_max_cost_without_a_price_is_refused_before_any_call(serve, folder):
    server = serve()
    with pytest.raises(UserError, match="without its price"):
        folder(server.url, run={"max_cost": 1}).generate()
    assert not server.requests


def test_a_list_price_applies_only_at_its_provider():
    assert price_of(Model(name="gpt-6-luna")) == Price(input=0.1, output=0.5, cached_input=0.01, cache_write=0.125)
    assert price_of(Model(name="gpt-6-luna", base_url="http://localhost:8000/v1")) is None


async def never(body):
    await asyncio.Event().wait()


def with_usage(answer, **usage):
    return answer | {"usage": {"prompt_tokens": 50} | usage}


BILLED_WITHOUT_A_REPLY = {
    "abort": lambda body: completion("1. a", "abort", usage=(50, 50)),
    "aborted": lambda body: completion("1. a", "aborted", usage=(50, 50)),
    "no resources, no usage": lambda body: completion("1. a", "insufficient_system_resource", usage=None),
    "an error under 200": lambda body: error(200, "Upstream failed."),
    "no choices": lambda body: with_usage({"choices": []}, completion_tokens=50),
    "a gateway's time-out": lambda body: error(504),
    "a reset": lambda body: RESET,
}
CAPS_FOR_FIVE_CALLS = [{"max_calls": 5}, {"max_cost": 0.26}, {"max_total_cost": 0.26}]


@pytest.mark.parametrize("cap", CAPS_FOR_FIVE_CALLS)
@pytest.mark.parametrize("fault", BILLED_WITHOUT_A_REPLY)
def test_whatever_may_be_billed_counts(serve, folder, fault, cap):
    server = serve(BILLED_WITHOUT_A_REPLY[fault])
    with pytest.raises(UserError, match=f"stopped at run.{next(iter(cap))} after 5 calls and .0.25"):
        folder(server.url, PRICED, cap, items=99).generate()
    assert len(server.requests) == 5


@pytest.mark.parametrize("cap", CAPS_FOR_FIVE_CALLS)
def test_a_call_that_times_out_counts_whether_or_not_it_arrived(serve, folder, cap):
    """On a busy machine, the time can run out before a request has been sent."""
    server = serve(never)
    with pytest.raises(UserError, match=f"stopped at run.{next(iter(cap))} after 5 calls and .0.25"):
        folder(server.url, PRICED, cap | {"timeout": 0.1}, items=99).generate()
    assert len(server.requests) <= 5


def test_a_plain_error_is_not_billed(serve, folder):
    server = serve(lambda body: error(500) if len(server.requests) % 3 == 0 else perfect(body))
    assert len(folder(server.url, run={"max_calls": 10}).outcomes()) == 10


class Thinker:
    """Bills thinking in `total_tokens` alone, beyond any token limit."""

    def __init__(self, low, high):
        self.rng, self.bounds, self.bill = Random(0), (low, high), 0.0

    def __call__(self, body):
        self.bill += (tokens := 10 + self.rng.randint(*self.bounds)) / 1000
        return with_usage(completion(perfect(body)), completion_tokens=10, total_tokens=50 + tokens)


@pytest.mark.parametrize("thinking", [(300, 300), (200, 400)])
def test_thinking_in_the_total_alone_is_paid_for_within_the_cap(serve, folder, thinking):
    server = serve(thinker := Thinker(*thinking), delay=0.01)
    with pytest.raises(UserError, match="stopped at") as caught:
        folder(server.url, PRICED, {"max_cost": 10}, items=500).generate()
    assert 9 < thinker.bill <= 10
    assert f"${thinker.bill:.4f}" in str(caught.value)


def test_few_calls_are_in_flight_until_one_has_shown_its_cost_and_a_rerun_remembers_it(serve, folder):
    server = serve(Thinker(300, 300), delay=0.02)
    study = folder(server.url, PRICED, {"max_total_cost": 0.9}, items=99)
    for _ in range(3):
        with pytest.raises(UserError, match="in the whole study"):
            study.generate()
    assert len(server.requests) == 2


def test_a_cap_does_not_keep_the_concurrency_low(serve, folder):
    server = serve(delay=0.05)
    folder(server.url, PRICED, {"max_cost": 99, "concurrency": 16}, items=80).generate()
    assert server.peak == 16


def test_a_server_that_ignores_the_token_limit_is_named_and_allowed_for(serve, folder, capsys):
    server = serve(lambda body: completion(perfect(body), usage=(50, 400)), delay=0.01)
    settings = {"price": PRICED["price"], "max_completion_tokens": 50}
    with pytest.raises(UserError, match="stopped at"):
        folder(server.url, settings, {"max_cost": 5}, items=99).generate()
    assert 10 <= len(server.requests) <= 12
    assert capsys.readouterr().err.count("Ollama knows only max_tokens") == 1


@pytest.mark.parametrize("cap", [{"max_total_calls": 15}, {"max_total_cost": 0.195}])
def test_the_studys_cap_holds_across_models_reruns_and_clones(serve, folder, cap):
    """15 replies cost $0.15, and then one at the token limit no longer fits."""
    server = serve()
    study = folder(server.url, PRICED, cap)
    study.params["models"]["second"] = study.model
    for _ in range(2):
        with pytest.raises(UserError, match=r"models\.second stopped at run\.max_total_"):
            study.generate()
        assert len(server.requests) == 15
    del study.params["models"]["m"]
    with pytest.raises(UserError, match="in the whole study"):
        study.generate()
    assert len(server.requests) == 15
    # A clone has the first model's record, but not the journal with the second's five replies.
    shutil.rmtree(study.root / ".cotscope")
    with pytest.raises(UserError, match="in the whole study"):
        study.generate()
    assert len(server.requests) == 20


@pytest.mark.lengthy
def test_calls_in_flight_at_a_kill_stay_counted(serve, folder):
    server = serve(delay=5)
    study = prepared(folder, server.url, run={"max_total_calls": 6, "concurrency": 4})
    with start(study) as process:
        wait_for(server, 4, process)
        os.killpg(process.pid, signal.SIGKILL)
    server.delay = 0
    with pytest.raises(UserError, match="after 6 calls"):
        study.generate()
    assert len(server.requests) == 6


def test_what_is_only_assumed_to_be_spent_is_told_apart(serve, folder):
    server = serve(delay=5)
    study = prepared(folder, server.url, PRICED, {"max_total_cost": 0.16})
    with start(study) as process:
        wait_for(server, 2, process)
        os.killpg(process.pid, signal.SIGKILL)
    server.delay = 0
    with pytest.raises(UserError, match=r"\$0\.1000 is assumed for 2 calls"):
        study.generate()


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({}, 50 * 10),
        ({"prompt_tokens_details": None}, 50 * 10),
        ({"prompt_tokens_details": {"cached_tokens": 40}}, 10 * 10 + 40 * 1),
        ({"prompt_cache_hit_tokens": 40}, 10 * 10 + 40 * 1),
        ({"prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 30}}, 20 * 1 + 30 * 12),
    ],
)
def test_cached_input_has_its_own_price(serve, folder, usage, dollars):
    server = serve(lambda body: with_usage(completion(perfect(body)), completion_tokens=9, **usage))
    price = {"input": 10e6, "output": 0, "cached_input": 1e6, "cache_write": 12e6}
    study = folder(server.url, {"price": price}, {"max_total_cost": None}, items=1).generate()
    assert pd.read_parquet(study.root / "data/replies/m")["cost"].tolist() == [pytest.approx(dollars)]


@pytest.mark.parametrize(
    "stated", [{"cost": 0.1}, {"cost": 0.005, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.095}}]
)
def test_what_the_server_says_it_billed_counts(serve, folder, stated):
    """At the price in params, a reply would cost $0.01."""
    usage = {"prompt_tokens": 50, "completion_tokens": 10} | stated
    server = serve(lambda body: completion(perfect(body)) | {"usage": usage}, delay=0.01)
    with pytest.raises(UserError, match=r"stopped at run\.max_cost"):
        folder(server.url, PRICED, {"max_cost": 2}, items=99).generate()
    assert 15 <= len(server.requests) <= 20


def test_a_long_prompt_and_a_dearer_tier_are_not_priced_at_the_base_rate(tmp_path):
    model = Model(name="gpt-6-luna")
    budget = Budget(model, Run(), price_of(model), Journal(tmp_path))
    costs = [budget.cost_of(Reply(prompt_tokens=size, completion_tokens=1000)) for size in (100_000, 300_000)]
    assert costs == pytest.approx([0.1 * 0.1 + 0.001 * 0.5, 0.3 * 0.2 + 0.001 * 0.75])
    assert price_of(Model(name="gpt-6-luna", extra_body={"service_tier": "priority"})) is None


@pytest.mark.lengthy
@pytest.mark.parametrize("command", [["cotscope", "run"], ["dvc", "repro"]])
def test_a_stage_ends_with_its_command_and_loses_no_reply(serve, folder, command):
    server = serve(delay=0.2)
    study = folder(server.url, run={"concurrency": 4}, items=400).track()
    with start(study, command) as process:
        wait_for(server, 8, process)
        process.kill()
        at_the_kill = len(server.requests)
        # The stage writes to the same pipe, so this waits for its end.
        assert "Every reply is stored" in process.stdout.read()
    assert len(server.requests) <= at_the_kill + 8
    assert not living_in(study.root)
    server.delay = 0
    study.generate()
    assert len(server.requests) == 400
