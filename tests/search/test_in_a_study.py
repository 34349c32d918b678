"""Searches in a study, on a loopback server whose errors depend on the request alone."""

import json
import os
import re
import shutil
import signal
from random import Random

import pytest

from cotscope import UserError
from cotscope.study.searches.search import searches_of
from cotscope.sweep.batch.rounds import export_round, import_results
from cotscope.sweep.plan.estimates import plan
from cotscope.trace_sample import read_traces
from tests.support.probed import stepper
from tests.support.processes import prepared, start, wait_for
from tests.support.server import error
from tests.support.solvers import growing, problem

pytestmark = pytest.mark.lengthy
DESIGN = {"conditions": None, "items": None, "lengths": [30], "target": 0.7, "search": ["horizon", "fix"]}
PRICED = {"price": {"input": 1, "output": 4}}


def answer_of(study):
    (answer,) = json.loads((study.root / "reports/answers.json").read_text())
    return answer


def searched(study):
    return json.loads((study.score().root / "data/scores/study.json").read_text())["searches"]


def broken_bounds(answer):
    """Of a search on `growing`, whose horizon is 20. At length 30, chunks of 10 are right on 77%, of 15 on 56%."""
    horizon, fix = answer["horizon"], answer["fix"]
    holds = {
        "horizon": 17 <= horizon["length"] <= 23 and 15 <= horizon["low"] <= 20 <= horizon["high"] <= 26,
        "recipe": (fix["chunk_size"], fix["votes"]) == (10, 1),
        "accuracy": 0.7 <= fix["low"] <= 0.77 <= fix["high"],
    }
    return {name for name, held in holds.items() if not held}


@pytest.mark.parametrize(
    ("where", "fault", "bound"),
    [
        ("cotscope.search.horizon.MOST_CHAINS", 1, "horizon"),
        ("cotscope.search.chunk_errors.ChunkErrors.price", lambda self, recipe: recipe.chunk_size, "recipe"),
        ("cotscope.search.sequential._FALSE_PASS", 0.7, "accuracy"),
    ],
    ids=["stops early", "ignores the price", "confirms too soon"],
)
def test_the_bounds_catch_a_planted_fault(serve, folder, monkeypatch, where, fault, bound):
    monkeypatch.setattr(where, fault)
    study = folder(serve(growing).url, PRICED, **DESIGN, keep=["template", "layout"])
    assert bound in broken_bounds(answer_of(study.report()))


def test_a_search_gives_a_horizon_and_a_recipe_and_replays_from_the_record(serve, folder):
    server = serve(growing)
    study = folder(server.url, PRICED, **DESIGN)
    (before,) = plan(study.load())
    tables = study.report().tables()
    answer, asked = answer_of(study), len(server.requests)
    assert broken_bounds(answer) == set()
    assert (answer["fix"]["cost"] > 0, answer["fix"]["mean_length"]) == (True, None)
    recipe = json.loads((study.root / answer["fix"]["recipe"]).read_text())
    assert (recipe["chunk_size"], recipe["votes"]) == (answer["fix"]["chunk_size"], answer["fix"]["votes"])
    assert json.loads(tables["reports/metrics.json"])["horizon"] == {"m": {"count": answer["horizon"]["length"]}}
    assert study.rows("recipes")[-1]["verdict"] == "confirmed"
    shown = next(one for one in reversed(read_traces(study.root / "data/scores")) if "cot" in one["conditions"])
    assert f"one chain, no template, flat: {shown['conditions']['cot']['outcome']}" in study.sh(
        "cotscope", "show", shown["item_id"]
    )
    assert before.calls.likely / 2 < asked < 2 * before.calls.likely
    assert plan(study.load())[0].calls.high == 0
    shutil.rmtree(study.root / ".cotscope")
    os.environ["COTSCOPE_OFFLINE"] = "1"
    assert (study.report().tables(), len(server.requests)) == (tables, asked)


def test_kills_and_another_concurrency_change_no_byte(serve, folder):
    server, rng = serve(growing), Random(0)
    expected, asked = folder(server.url, name="clean", **DESIGN).report().tables(), len(server.requests)
    study = prepared(folder, server.url, run={"concurrency": 3}, **DESIGN)
    for _ in range(5):
        with start(study) as process:
            wait_for(server, len(server.requests) + rng.randint(1, asked // 8), process)
            os.killpg(process.pid, signal.SIGKILL)
    assert study.report().tables() == expected
    assert len(server.requests) <= 2 * asked + 5 * 3


@pytest.mark.parametrize("budget", [pytest.param({}, marks=pytest.mark.slow), {"max_calls": 300}])
def test_batch_rounds_end_where_a_live_search_does(serve, folder, tmp_path, budget):
    design = DESIGN | {"lengths": [20], "budget": budget}
    live, study = searched(folder(serve(growing).url, name="live", **design)), folder(**design)
    while paths := export_round(study.load(), "m", tmp_path / "rounds").paths:
        requests = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
        results = [
            {"custom_id": one["custom_id"], "response": {"status_code": 200, "body": growing(one["body"])}}
            for one in requests
        ]
        paths[0].write_text("\n".join(map(json.dumps, results)))
        import_results(study.load(), "m", paths[:1])
    assert searched(study) == live


@pytest.mark.parametrize(
    ("budget", "most"), [({"max_calls": 400}, 400), ({"max_cost": 0.4}, 400), ({"max_calls": 0}, 0)]
)
def test_a_budget_ends_a_search_with_what_is_known_and_a_larger_one_goes_on(serve, folder, budget, most):
    server = serve(lambda body: growing(body) | {"usage": {"prompt_tokens": 1, "completion_tokens": 10}})
    study = folder(server.url, {"price": {"input": 0, "output": 100}, "max_tokens": 20}, budget=budget, **DESIGN)
    assert plan(study.load())[0].calls.high <= most or plan(study.load())[0].cost.high <= 0.4 + 1e-9
    tables = study.report().tables()
    answer, asked = answer_of(study), len(server.requests)
    assert (most - 5 <= asked <= most, answer["fix"], bool(answer["horizon"])) == (True, None, most > 0)
    assert "budget ran out" in " ".join(answer["notes"])
    shutil.rmtree(study.root / ".cotscope")
    assert (study.report().tables(), len(server.requests)) == (tables, asked)
    study.experiment["budget"] = {}
    assert answer_of(study.report())["fix"]["confirmed"]


def test_the_advice_to_go_on_gives_the_calls_and_their_price(serve, folder):
    server = serve(lambda body: growing(body) | {"usage": {"prompt_tokens": 1, "completion_tokens": 10}})
    model = {"price": {"input": 0, "output": 100}, "max_tokens": 20}
    study = folder(server.url, model, budget={"max_calls": 30}, **DESIGN | {"search": "fix"}).report()
    advice = " ".join((study.root / "reports/answers.txt").read_text().partition("Next")[2].split())
    calls, dollars = re.search(r"roughly ([\d,]+) more calls, or \$([\d.]+)\.", advice).groups()
    assert float(dollars) == pytest.approx(int(calls.replace(",", "")) / 1000, abs=0.005)


def test_the_runs_own_cap_still_stops_the_run(serve, folder):
    server = serve(growing)
    with pytest.raises(UserError, match=r"run\.max_calls after 50 calls"):
        folder(server.url, run={"max_calls": 50}, budget={"max_calls": 400}, **DESIGN).generate()


def only_with(words):
    """Right if the prompt has these words, and otherwise wrong every time."""

    def behave(body):
        prompt = body["messages"][-1]["content"]
        if "<template>" in prompt:
            return "<template>a haiku</template>\n<template>At each step, write down the tally in words.</template>"
        _, start, letters = problem(body)
        return f"{{Result: {int(start) + letters.count('a') + (words not in prompt)}}}"

    return behave


@pytest.mark.parametrize(
    ("words", "part", "ends"),
    [("the element and the count before it", "template", "element-before-after"), ("\n1. ", "layout", "numbered")],
)
def test_the_one_wording_that_works_is_found(serve, folder, words, part, ends):
    found = searched(folder(serve(only_with(words)).url, **DESIGN | {"search": "fix"}))[0]["fix"]["tried"][-1]
    assert (found["verdict"], found["chunk_size"], found[part].endswith(ends)) == ("confirmed", 30, True)


@pytest.mark.parametrize(
    ("keep", "templates", "layouts"),
    [("template", False, True), ("layout", True, False), (["template", "layout"], False, False)],
)
def test_what_is_kept_is_never_varied(serve, folder, keep, templates, layouts):
    server = serve(growing)
    (found,) = searched(folder(server.url, **DESIGN | {"search": "fix", "keep": keep}))
    prompts = [body["messages"][-1]["content"] for body in server.requests]
    assert any("At each step" in prompt for prompt in prompts) == templates
    assert any("\n1. " in prompt for prompt in prompts) == layouts
    assert found["fix"]["tried"][-1]["verdict"] == "confirmed"


@pytest.mark.parametrize(("max_chunk", "first"), [(13, 13), (500, 30)])
def test_no_call_holds_more_than_max_chunk(serve, folder, max_chunk, first):
    server = serve(growing)
    study = folder(server.url, **DESIGN | {"search": "fix", "keep": ["template", "layout"], "max_chunk": max_chunk})
    answer = answer_of(study.report())
    assert max(len(problem(body)[2]) for body in server.requests) == first
    assert answer["fix"]["confirmed"]
    assert (f"no chunk larger than {first}," in str(answer)) == (first < 30)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"search": "horizon", "max_chunk": 5}, "max_chunk applies to the search for a fix only"),
        ({"search": "horizon", "keep": "layout"}, "keep applies to the search for a fix only"),
        ({"keep": "template", "proposer": "m"}, "keep rules those out"),
        ({"keep": "votes"}, "'template' or 'layout'"),
    ],
)
def test_a_limit_that_cannot_hold_is_refused(folder, keys, message):
    with pytest.raises(UserError, match=message):
        folder(**DESIGN | keys).load()


def test_a_proposer_reads_failures_and_its_template_ships(serve, folder):
    server = serve(only_with("the tally in words"))
    study = folder(server.url, proposer="wise", **DESIGN | {"search": "fix"})
    study.params["models"]["wise"] = {"name": "wise", "base_url": server.url}
    fix = answer_of(study.report())["fix"]
    (asked,) = (body for body in server.requests if body["model"] == "wise")
    assert "Count how often" in asked["messages"][0]["content"]
    assert json.loads((study.root / fix["recipe"]).read_text())["template"] == {
        "name": "proposed-2",
        "writes": "the tally in words",
    }


def test_probes_steer_the_search(serve, folder):
    probed, chains = stepper(misreads=lambda seen: 0.5 * (not seen.numbered)), only_with("\n1. ")
    server = serve(lambda body: (probed if body["messages"][-1]["role"] == "assistant" else chains)(body))
    study = folder(
        server.url, {"prefill": True}, **DESIGN | {"search": "fix", "probe": {"views": ["numbered"]}, "items": 10}
    )
    assert "numbers help" in str(answer_of(study.report())["notes"])
    templated = [body["messages"][0]["content"] for body in server.requests if "the arithmetic" in str(body)]
    assert {"\n1. " in prompt for prompt in templated} == {True}


def test_a_search_can_skip_a_request_that_keeps_failing(serve, folder):
    server = serve(lambda body: error(400, "Odd.") if server.requests[5:6] == [body] else growing(body))
    study = folder(server.url, **DESIGN | {"search": "horizon"})
    with pytest.raises(UserError, match=r"keeps failing for count-L16.*skip_failing"):
        study.generate()
    study.params["run"]["skip_failing"] = True
    assert searched(study)[0]["skipped"] == 1


def test_plan_says_when_the_items_cannot_reach_the_target(folder):
    assert "takes 73 items a cell" in folder(items=50).sh("cotscope", "plan")
    assert "warning" not in folder(items=73).sh("cotscope", "plan")


@pytest.mark.parametrize(
    ("model", "votes"), [({}, 7), ({"sample_temperature": 0}, 1), ({"extra_body": {"seed": 1}}, 1)]
)
def test_no_votes_are_tried_where_samples_are_copies(folder, model, votes):
    (search,) = searches_of(folder(model=model, search=["fix"]).load(), "m")
    assert search.space(["flat"]).most_votes(search.wording, 2) == votes
