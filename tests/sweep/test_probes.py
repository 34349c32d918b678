"""Probes in a study, on a loopback server."""

import json

import pytest

from cotscope import UserError
from cotscope.models.dialects import CHAT
from cotscope.sweep.batch.rounds import export_round, import_results
from cotscope.sweep.plan.estimates import Range, plan
from tests.support.probed import stepper
from tests.support.server import completion, error
from tests.support.solvers import counting, perfect, problem

DESIGN = {"conditions": None, "lengths": [30], "probe": True}


@pytest.mark.lengthy
@pytest.mark.parametrize("prefill", [True, False])
def test_from_an_endpoint_to_a_cause(serve, folder, prefill):
    server = serve(stepper(misreads=lambda seen: 0.3 * (not seen.numbered)))
    study = folder(server.url, {"prefill": prefill}, items=30, **DESIGN).report()
    assert {body["messages"][-1]["role"] for body in server.requests} == {"assistant" if prefill else "user"}
    assert not any("stop" in body or (prefill and body["max_tokens"] > 40) for body in server.requests)
    probes = study.items("probes")
    assert (len(probes), len(server.requests), len(study.items())) == (750, 750, 0)
    assert probes.groupby("view")["read"].mean()["numbered"] == probes["update"].mean() == 1
    (answer,) = json.loads((study.root / "reports/answers.json").read_text())
    (cause,) = answer["causes"]
    assert (cause["cause"], cause["method"]) == ("lost_place", "prefill" if prefill else "turn")
    assert cause["low"] < 0.3 < cause["high"]
    assert [row["view"] for row in study.rows("probes")] == ["full", "numbered", "blank", "recent", "errors"]
    for name in ("diagnosis.md", "index.html"):
        assert "loses its place" in (study.root / "reports" / name).read_text()
    assert "blank, step" in study.sh("cotscope", "show", "count-L30-s0-0")


@pytest.mark.lengthy
@pytest.mark.parametrize(("steps", "order"), [(20, ["truncation", "lost_place"]), (45, ["lost_place"])])
def test_replies_that_are_cut_off_lead_the_causes_unless_they_ran_on(serve, folder, steps, order):
    probed = stepper(misreads=lambda seen: 0.3 * (not seen.numbered))

    def cut_off(body):
        _, start, letters = problem(body)
        letters = [*letters, *"a" * steps][:steps]
        lines = [
            f"{n}. {letter} -> count {int(start) + letters[:n].count('a')}\n" for n, letter in enumerate(letters, 1)
        ]
        return completion("".join(lines), "length", usage=None)

    server = serve(lambda body: probed(body) if body["messages"][-1]["role"] == "assistant" else cut_off(body))
    design = DESIGN | {"conditions": ["cot", "ssq-2"], "probe": {"views": ["numbered"]}}
    study = folder(server.url, {"prefill": True}, items=30, **design).report()
    (answer,) = json.loads((study.root / "reports/answers.json").read_text())
    assert [cause["cause"] for cause in answer["causes"]] == order


def test_probes_are_planned_budgeted_and_resumed(serve, folder):
    server = serve(stepper())
    study = folder(server.url, {"prefill": True}, {"max_calls": 60}, items=4, **DESIGN)
    assert plan(study.load())[0].calls == Range(100, 100, 100)
    with pytest.raises(UserError, match="max_calls"):
        study.generate()
    assert plan(study.load())[0].calls == Range(40, 40, 40)
    study.generate()
    assert len(server.requests) == 100


def test_probes_take_one_batch_round(folder, tmp_path):
    study, behave = folder(model={"prefill": True}, items=2, **DESIGN), stepper()
    (path,) = export_round(study.load(), "m", tmp_path / "rounds").paths
    results = [
        {"custom_id": one["custom_id"], "response": {"status_code": 200, "body": completion(behave(one["body"]))}}
        for one in map(json.loads, path.read_text().splitlines())
    ]
    path.write_text("\n".join(map(json.dumps, results)))
    import_results(study.load(), "m", [path])
    assert study.score().items("probes")["update"].tolist() == [1] * 50


def afresh(body):
    return counting({"messages": body["messages"][:-1]}, lambda _: False)


def as_a_new_turn(body):
    return body["messages"][-1]["content"].rpartition("\n")[2] + stepper()(body)


@pytest.mark.parametrize(
    ("behave", "calls"),
    [
        (afresh, 1),
        (as_a_new_turn, 1),
        (lambda _: "It looks like you stopped.", 3),
        (lambda _: error(400, "This model does not support assistant message prefill."), 1),
    ],
)
def test_a_server_that_does_not_continue_is_found_out_at_once_and_spoils_nothing(serve, folder, behave, calls):
    server = serve(behave)
    study = folder(server.url, {"prefill": True}, items=4, **DESIGN)
    with pytest.raises(
        UserError, match=r"models\.m\b.*: the server does not continue .*(`prefill: false`|Set it to false)"
    ):
        study.generate()
    assert len(server.requests) == calls
    server.behave = stepper()
    assert set(study.score().items("probes")["status"]) == {"scored"}


def test_each_provider_is_asked_to_continue_in_its_own_way():
    turn, flags = (
        {"role": "assistant", "content": "1."},
        {"continue_final_message": True, "add_generation_prompt": False},
    )
    body = {"messages": [turn]} | flags
    assert CHAT.body("http://localhost:8000/v1", body) == body
    assert CHAT.body("https://api.groq.com/openai/v1", body) == {"messages": [turn]}
    assert CHAT.body("https://api.deepseek.com/beta", body) == {"messages": [turn | {"prefix": True}]}


@pytest.mark.parametrize(
    ("examples", "layout", "numbered"), [(0, None, 0), (2, None, 3), (0, "numbered", 1), (2, "flat", 0)]
)
def test_the_layout_is_apart_from_the_examples(serve, folder, examples, layout, numbered):
    server = serve(perfect)
    study = folder(server.url, {"examples": examples}, conditions=["cot+correct"], layout=layout, items=1)
    assert study.outcomes()[0][3] == "correct"
    prompts = [message["content"] for message in server.requests[0]["messages"] if message["role"] == "user"]
    assert (len(prompts), sum("\n1. " in prompt for prompt in prompts)) == (examples + 1, numbered)


@pytest.mark.lengthy
def test_a_numbered_input_has_no_numbered_view_and_the_answer_says_so(serve, folder):
    study = folder(serve(stepper()).url, layout="numbered", items=1, **DESIGN).report()
    assert "numbered" not in set(study.items("probes")["view"])
    assert "set layout: flat" in (study.root / "reports/answers.json").read_text()


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"tasks": ["addition"]}, "addition is not a fold"),
        ({"probe": {"template": "incorrect"}}, 'the template "incorrect" writes no state of count'),
        ({"probe": {"template": "neutral"}}, "writes no state"),
        ({"tasks": ["sort"], "probe": {"template": "incorrect"}}, "writes no state"),
        ({"probe": {"template": "t"}, "templates": {"t": "the count"}}, "needs a `line`"),
        ({"probe": {"views": ["blnak"]}}, 'Did you mean "blank"'),
        ({"probe": {"views": ["mask-states"]}}, "Set inside: true"),
        ({"probe": {"rivals": "derived"}}, "Set inside: true"),
        ({"probe": {"inside": True, "rivals": "derivde"}}, 'Did you mean "derived"'),
        ({"probe": {"inside": True, "rivals": "incorrect"}}, 'the rival "incorrect" writes no state'),
        ({"probe": {"inside": True, "rivals": "element-after"}}, "does not number its steps"),
        ({"probe": {"positions": [31]}}, "positions has 31"),
        ({"probe": {"inside": True}}, "needs the weights of m"),
    ],
)
def test_what_cannot_be_probed_is_refused_with_the_params(folder, design, words):
    with pytest.raises(UserError, match=f"experiments.e.probe: .*{words}"):
        folder(**DESIGN | design).load()


def test_mistral_is_told_of_a_prefill_by_its_prefix():
    turn = {"role": "assistant", "content": "1."}
    body = {"messages": [turn], "continue_final_message": True, "add_generation_prompt": False}
    assert CHAT.body("https://api.mistral.ai/v1", body) == {"messages": [turn | {"prefix": True}]}


def test_a_continuation_that_comes_back_as_reasoning_names_the_servers_setting(serve, folder):
    server = serve(lambda _: completion(None, reasoning_content=" a -> count 3"))
    with pytest.raises(UserError, match="under --reasoning-parser"):
        folder(server.url, {"prefill": True}, probe=True, conditions=None, lengths=[12]).generate()
