"""Conversations: their turns, the policies, why a model fails on them, and the compactor."""

import asyncio
import cProfile
import json
from functools import partial
from random import Random

import openai
import pytest

import cotscope
from cotscope import Compactor, Solver, UserError
from cotscope.analysis.scores import read_scores
from cotscope.commands.check import check
from cotscope.kinds.loading import load_task
from cotscope.messages import estimate_prompt_tokens
from cotscope.params.model import Price
from cotscope.protocols.problem import Problem
from cotscope.tasks import Item, built_in
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.transcripts import Transcript, checked_messages
from cotscope.traces.statements import pattern_for
from tests.support.agents import clerk, fault_in, strict
from tests.support.problems import Scripted, protocol
from tests.support.server import completion
from tests.support.studies import sh

ORDERS = built_in("orders")
TASK = "name: support\ndata: chats.jsonl\ncolumns: {messages: chat, question: ask, truth: expected}\nkind: text\n"


def calls(*ids):
    made = [{"id": one, "type": "function", "function": {"name": "look", "arguments": "{}"}} for one in ids]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(call, content="found"):
    return {"role": "tool", "tool_call_id": call, "content": content}


SYSTEM = {"role": "system", "content": "Be kind."}
TURNS = [
    [
        {"role": "assistant", "content": "Hello!"},
        {"role": "user", "content": [{"type": "text", "text": "I am ada_77."}]},
        calls("a", "b"),
        result("b"),
        result("a", "Seat 14C"),
    ],
    [calls("c"), result("c")],
    [{"role": "assistant", "content": "Booked."}],
    [{"role": "user", "content": "Thanks"}, {"role": "assistant", "content": "Bye"}],
]
CHAT = [SYSTEM, *(message for turn in TURNS for message in turn)]


def run(condition, script=lambda _: "{Result: 1}", messages=CHAT, truth="ada_77"):
    problem, ask = Problem(Prompter(ORDERS), Item("", Transcript(messages, "Who?"), truth)), Scripted(script)
    asyncio.run(protocol(condition)(problem, ask))
    return problem, ask


def test_a_turn_begins_at_a_users_message_or_after_a_tool_result():
    assert Transcript(checked_messages(CHAT), "").turns == TURNS


@pytest.mark.parametrize("length", [1, 2, 3, 7, 40, 2000])
def test_orders_have_the_length_asked_for_and_the_latest_value_as_truth(length):
    for seed in range(3 if length > 100 else 30):
        given = ORDERS.instance(Random(seed), length)
        question = {"role": "user", "content": given.question}
        said = clerk({"messages": [*given.messages, question]})["choices"][0]["message"]["content"]
        assert (len(given), fault_in(given.messages), said) == (length, None, f"{{Result: {ORDERS.truth(given)}}}")


def test_a_custom_tools_call_is_a_call_like_any_other():
    call = {"id": "a", "type": "custom", "custom": {"name": "shell", "input": "ls"}}
    messages = checked_messages([{"role": "assistant", "content": None, "tool_calls": [call]}, result("a")])
    assert "assistant: shell(ls)" in run("compact-1", messages=messages)[1].prompts[0]


def test_what_each_policy_sends():
    def sent(condition):
        return run(condition, ["one", "two"] if "compact" in condition else ["x"])[1].requests[-1]["messages"][:-1]

    opening, request = {"role": "user", "content": "(The conversation begins.)"}, TURNS[0][1]
    assert sent("whole") == [SYSTEM, opening, *CHAT[1:]]
    assert sent("window-3") == [SYSTEM, request, *TURNS[1], *TURNS[2], *TURNS[3]]
    assert [message["content"] for message in sent("trim-3") if message["role"] == "tool"] == [
        *["(This result is left out.)"] * 2,
        "found",
    ]
    assert sent("compact-3") == [
        SYSTEM,
        {"role": "user", "content": "A summary of our conversation so far:\none"},
        {"role": "assistant", "content": "Understood."},
        *TURNS[3],
    ]
    assert sent("fact-only") == [SYSTEM, opening, *TURNS[0]]
    assert "Booked" not in str(sent("padded"))
    assert estimate_prompt_tokens(sent("padded")) == pytest.approx(estimate_prompt_tokens(sent("whole")), rel=0.15)


def test_a_summary_is_written_from_the_last_and_an_empty_one_is_asked_again():
    _, ask = run("compact-1", ["first", "", "second", "third", "fourth", "{Result: 1}"])
    assert ("ada_77" in ask.prompts[0], "ada_77" in ask.prompts[1]) == (True, False)
    assert (ask.prompts[2], ask.requests[2]["sample"]) == (ask.prompts[1], 1)
    assert "second" in ask.prompts[3]


def test_a_policy_that_rewrites_the_beginning_loses_the_cache():
    messages = [{"role": role, "content": "word " * 95} for _ in range(4) for role in ("user", "assistant")]
    # Each turn has 200 tokens.
    bills = {name: run(name, messages=messages)[0].upkeep() for name in ("whole", "window-2")}
    assert [(bill.prompt_tokens, bill.cached_tokens) for bill in bills.values()] == [(2000, 1200), (1400, 200)]
    price = Price(input=1, output=1, cached_input=0.1)
    assert price.of(2000, 0, 1200) < price.of(1400, 0, 200)


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        (4820, "make it 4,820.", True),
        (4820, "14820 or 4820.5", False),
        ("Ada_77", "id: ada_77,", True),
        ("ada", "Canada", False),
    ],
)
def test_a_value_is_found_as_a_whole_word(value, text, found):
    assert bool(pattern_for(value).search(text)) == found


def test_a_value_that_occurs_by_accident_is_not_looked_for():
    assert list(map(pattern_for, [7, 42, True, "yes", "B", None])) == [None] * 6


def write(folder, rows, task=TASK):
    (folder / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "task.yaml").write_text(task)
    return folder / "task.yaml"


@pytest.mark.parametrize(
    ("chat", "message"),
    [
        ([*CHAT[:4], *CHAT[5:]], 'message 6: comes before the result of the tool call "b" in message 4'),
        ([*CHAT[:3], result("z")], "message 4: is a tool's result, but"),
        (CHAT[:4], 'message 4: its tool call "a" has no result'),
        ([{"role": "human", "content": "Hi"}], 'message 1: unknown role "human"'),
        ([{"role": "user", "content": None}], "message 1: its content must be"),
        ([{"role": "user", "content": [{"type": "tool_result"}]}], "message 1: has tool calls in Anthropic's format"),
        ([{"type": "function_call", "name": "look"}], "message 1: is an item of OpenAI's Responses format"),
        ([{"role": "user", "content": [{"toolResult": {}}]}], "message 1: has a part that OpenAI's chat format lacks"),
        ([SYSTEM], "has no turn"),
        ("user: hi", "must be a list of messages"),
    ],
)
def test_a_malformed_transcript_is_refused_with_its_row_and_message(tmp_path, chat, message):
    rows = [{"chat": one, "ask": "Who?", "expected": "ada_77"} for one in (CHAT, chat)]
    with pytest.raises(UserError, match=f"chats.jsonl: line 2: chat: {message}"):
        load_task(write(tmp_path, rows))


def test_every_cut_of_a_transcript_is_well_formed_under_every_policy(serve, tmp_path):
    cuts = [[SYSTEM, *(message for turn in TURNS[:count] for message in turn)] for count in range(1, 5)]
    task = write(tmp_path, [{"chat": cut, "ask": "Who?", "expected": "ada_77"} for cut in cuts])
    server = serve(strict(lambda body: f"{{Result: {'ada_77' if 'ada_77' in str(body) else 'nobody'}}}"))
    names = [
        "whole",
        "padded",
        "fact-only",
        *(f"{name}-{k}" for name in ("window", "trim", "compact") for k in (1, 2, 3)),
    ]
    items = cotscope.run(task, names, {"name": "m", "base_url": server.url}, folder=tmp_path)
    failed = items[items["outcome"] != "correct"]
    # The name is in the user's request, which stays for as long as the assistant works on it.
    assert (len(items), failed[["condition", "failure"]].to_numpy().tolist()) == (48, [["window-1", "dropped"]])


@pytest.mark.lengthy
def test_the_messages_of_an_inspect_log(tmp_path):
    log, model, tool = (pytest.importorskip(f"inspect_ai.{part}") for part in ("log", "model", "tool"))
    messages = [
        model.ChatMessageUser(content="Book a seat."),
        model.ChatMessageAssistant(content="", tool_calls=[tool.ToolCall("a", "look", {"who": "ada"})]),
        model.ChatMessageTool(content="Seat 14C", tool_call_id="a", function="look"),
        model.ChatMessageUser(content="Which seat?"),
        model.ChatMessageAssistant(content="14C"),
    ]
    about = log.EvalSpec(created="2026-01-01", task="t", dataset=log.EvalDataset(), model="m", config=log.EvalConfig())
    sample = log.EvalSample(id=1, epoch=1, input="Book a seat.", target="14C", messages=messages)
    log.write_eval_log(log.EvalLog(eval=about, samples=[sample], status="success"), tmp_path / "run.eval")
    keys = "name: seats\ndata: run.eval\ncolumns: {messages: messages, truth: target}\nkind: text"
    (item,) = load_task(write(tmp_path, [], keys)).items_from_data
    assert (item.truth, item.input.question, fault_in(item.input.messages)) == ("14C", "Which seat?", None)
    assert item.input.messages[1]["tool_calls"][0]["function"] == {"name": "look", "arguments": '{"who": "ada"}'}


FAULTS = {"forgets": ("dropped", "compact-8"), "stale": ("interference", None), "fades": ("context_length", None)}


def diagnosed(folder, server, fault, seed=0, **experiment):
    conditions, baseline = ["whole", "padded", "fact-only"], FAULTS[fault][1]
    settings = {"tasks": ["orders"], "lengths": [40], "items": 40, "target": 0.85, "baseline": baseline}
    study = folder(server.url, name=f"{fault}-{seed}", conditions=conditions, **settings | experiment)
    study.params["seed"] = seed
    (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
    return study, answer


def is_told_apart(answer, fault):
    sources = [one["source"] for one in answer["sources"]]
    return [one["cause"] for one in answer["causes"]] == [FAULTS[fault][0]] and sources == ["stale_state"] * (
        fault == "stale"
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_three_faults_are_told_apart_and_each_gets_a_fix_that_holds_on_fresh_transcripts(serve, folder, fault):
    server = serve(strict(partial(clerk, fault=fault)))
    study, answer = diagnosed(folder, server, fault, search=["fix"])
    assert (is_told_apart(answer, fault), answer["fix"]["confirmed"]) == (True, True)
    assert answer["failures"][0]["kind"] == ("dropped" if fault == "forgets" else "overlooked")
    right, rng = 0, Random(1)
    with Compactor.load(study.root / answer["fix"]["recipe"], store=False) as compactor:
        for given in (ORDERS.instance(rng, 40) for _ in range(40)):
            sent = compactor.compact([*given.messages, {"role": "user", "content": given.question}])
            right += str(ORDERS.truth(given)) in clerk({"messages": sent}, fault)["choices"][0]["message"]["content"]
    assert right >= 0.85 * 40


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_they_are_told_apart_in_19_of_20_seeds(serve, folder, fault):
    server = serve(partial(clerk, fault=fault))
    answers = [diagnosed(folder, server, fault, seed, search=["fix"])[1] for seed in range(20)]
    print(
        fault,
        told := sum(is_told_apart(answer, fault) for answer in answers),
        {one["fix"]["memory"] for one in answers},
    )
    assert told >= 19


def test_the_compactor_sends_what_was_measured_and_buys_at_most_one_summary_a_turn(serve, folder, tmp_path):
    server = serve(strict(clerk))
    study = folder(server.url, tasks=["orders"], lengths=[30], items=30, conditions=["compact-4"], target=0.5).report()
    measured, recipe = list(server.requests), study.root / "reports/recipes/m-orders.json"
    (problem,) = study.load().problems(study.load().shards("m")[0]._replace(stop=1))
    given, client = problem.item.input, openai.OpenAI(base_url=server.url, api_key="key")
    with Compactor.load(recipe, folder=tmp_path, client=client) as compactor:
        so_far = list(given.system)
        for message in given.messages[1:]:
            so_far.append(message)
            if not message.get("tool_calls"):
                before = compactor.spent.calls
                sent = compactor.compact(so_far)
                assert (compactor.spent.calls - before <= 1, fault_in(sent)) == (True, None)
                assert message["role"] == "assistant" or sent[-1] == message
        assert (compactor.spent.calls, asyncio.run(compactor.acompact(so_far))) == (7, sent)
    assert sent in [body["messages"][:-1] for body in measured]
    assert all(body in measured for body in server.requests[len(measured) :])
    with pytest.raises(UserError, match=r"Run its recipe with cotscope.Compactor"):
        Solver.load(recipe, store=False)


POLICY = """
async def brief(messages, ask):
    try:
        summary = await ask("Sum up: " + " ".join(message["content"] or "" for message in messages))
    except Exception:
        summary = "lost"
    return [messages[0], {"role": "user", "content": summary}]

def parts_a_call(messages, ask):
    return [message for message in messages if message["role"] != "tool"]

def raises(messages, ask):
    return messages[999]
"""


def test_a_function_of_ones_own_is_stored_capped_and_checked(serve, folder):
    server = serve(strict(clerk))
    study = folder(server.url, tasks=["orders"], lengths=[20], conditions=["custom/own.py:brief"], run={"max_calls": 5})
    (study.root / "custom/own.py").write_text(POLICY)
    with pytest.raises(UserError, match=r"stopped at run.max_calls"):
        study.generate()
    study.params["run"] = {}
    assert ({row[3] for row in study.outcomes()}, len(server.requests)) == ({"correct"}, 20)
    for name, message in (
        ("parts_a_call", "what it returns: message"),
        ("raises", "line 13: IndexError"),
        ("bref", "Did you mean"),
    ):
        study.experiment["conditions"] = [f"custom/own.py:{name}"]
        with pytest.raises(UserError, match=message):
            study.generate()


def test_check_gates_a_change_to_the_summarising_prompt(serve, folder, monkeypatch):
    server = serve(lambda body: clerk(body, "forgets" if "Briefly" in str(body) else None))
    settings = {"tasks": ["orders"], "lengths": [24], "items": 30, "conditions": ["compact-8"]}
    before = folder(server.url, name="before", **settings).report()
    after = folder(server.url, prompts={"compact": "Briefly: {{ summary }} {{ messages }}"}, **settings).report()
    monkeypatch.chdir(after.root)
    assert (check(str(after.root), None, None), check(str(before.root), None, None)) == (0, 3)


@pytest.mark.lengthy
def test_diagnose_gives_the_horizon_in_turns_the_cause_and_a_policy(serve, tmp_path):
    server = serve(partial(clerk, fault="fades"))
    options = "--task", "orders", "--model", "m", "--base-url", server.url, "--price", "1/4/0.1", "--details"
    said = " ".join(sh(tmp_path, "cotscope", "diagnose", "study", *options).split())
    (answer,) = json.loads((tmp_path / "study/reports/answers.json").read_text())
    # It fails half of the time at 1,650 characters, and a turn has about 60.
    assert (20 <= answer["horizon"]["length"] <= 32, answer["fix"]["memory"][:7]) == (True, "compact")
    assert all(
        words in said
        for words in (" turns (", "A long context harms", "over a whole conversation", 'Compactor.load("study/reports/')
    )


def test_a_question_is_sent_with_its_image(serve, tmp_path):
    image = {"type": "image_url", "image_url": {"url": "https://a.example/door.png"}}
    question = {"role": "user", "content": [{"type": "text", "text": "Which door?"}, image]}
    task = write(tmp_path, [{"chat": [*CHAT, question], "expected": "red"}], TASK.replace(" question: ask,", ""))
    server = serve(strict(lambda body: "{Result: red}" if image in body["messages"][-1]["content"] else "Where?"))
    items = cotscope.run(task, ["whole", "window-1"], {"name": "m", "base_url": server.url}, folder=tmp_path)
    assert items["outcome"].tolist() == ["correct"] * 2


def summarising(summary):
    """Answers wrongly, whatever it is sent."""
    return lambda body: "{Result: 1}" if "How many" in body["messages"][-1]["content"][:9] else summary(body)


@pytest.mark.parametrize(
    ("summary", "causes"),
    [
        (lambda body: completion("The order holds", "length"), ["truncation"]),
        (lambda body: "About four thousand of each.", []),
        (lambda body: "There is an order.", []),
    ],
)
def test_no_loss_is_claimed_from_a_literal_match_alone(serve, folder, summary, causes):
    _, answer = diagnosed(folder, serve(summarising(summary)), "forgets", items=20)
    assert [one["cause"] for one in answer["causes"]] == causes


@pytest.mark.parametrize("reports_a_cache", [False, True])
def test_a_cache_lowers_a_policys_price_only_where_replies_report_one(serve, folder, reports_a_cache):
    def behave(body):
        reply = clerk(body)
        reply["usage"]["prompt_tokens_details"] = {"cached_tokens": 10 * reports_a_cache}
        return reply

    price = {"input": 1, "output": 0, "cached_input": 0.1}
    study = folder(serve(behave).url, {"price": price}, tasks=["orders"], lengths=[40], items=3, conditions=["whole"])
    (cell,) = read_scores(study.score().root / "data/scores").experiments[0].cells
    assert (cell.facts.cost < 0.5 * cell.tokens / 1e6) == reports_a_cache


def test_pricing_takes_work_in_proportion_to_the_turns_and_counts_reasoning():
    def priced(turns, **more):
        messages = [{"role": role, "content": "word"} | more for _ in range(turns) for role in ("user", "assistant")]
        problem, _ = run("trim-4", messages=messages)
        with cProfile.Profile() as profile:
            tokens = problem.upkeep().prompt_tokens
        return sum(entry.callcount for entry in profile.getstats()), tokens

    assert priced(2000)[0] < 5 * priced(500)[0]
    assert priced(10, reasoning_content="thought " * 50)[1] > 5 * priced(10)[1]
