import json
import re
from decimal import Decimal
from functools import partial

import pandas as pd
import pytest

from cotscope import Solver, UserError
from cotscope.kinds.loading import load_task
from cotscope.tasks.answer_format import AnswerFormat
from tests.support.ledgers import EXAMPLE, balances, bookkeeper, change, rows_of, with_ledger

ROWS = rows_of(EXAMPLE / "ledger.jsonl")
right = partial(bookkeeper, risk=lambda _: 0)


def test_the_prompt_goes_word_for_word_and_the_models_answer_starts_the_next_chunk(serve, folder):
    server = serve(partial(bookkeeper, risk=lambda _: 1))
    with_ledger(folder(server.url, {"examples": 6}, conditions=["ssq-2"]), rows=1).score()
    row, (first, second) = ROWS[0], ([message["content"] for message in body["messages"]] for body in server.requests)
    half = row["events"][: -(-len(row["events"]) // 2)]
    assert first == [
        f"An account opens with a balance of {row['opening']} dollars. Then this happens:\n"
        + "\n".join(half)
        + '\nWhat is the closing balance? End your reply with JSON: {"balance": amount}\n'
    ]
    assert f"balance of {balances(row['opening'], half)[-1] + 1} dollars" in second[0]


@pytest.mark.lengthy
def test_controls_votes_and_reports_and_what_is_lacking_is_said(serve, folder):
    conditions = ["cot", "history-2", "filler-2", "ssq-2", "foreign-2", "vote-2", "ssq-2+correct"]
    study = with_ledger(folder(serve(right).url, conditions=conditions)).report()
    assert (len(study.items()), set(study.items()["outcome"])) == (12 * 7, {"correct"})
    assert "no states column" in (study.root / "reports/answers.txt").read_text()
    assert "An account opens" in study.sh("cotscope", "show", study.items()["item_id"][0])
    assert "calls" in study.sh("cotscope", "plan")


def test_with_states_it_gets_first_wrong_steps_and_the_oracle(serve, folder):
    server = serve(partial(bookkeeper, risk=lambda events: events[0] != ROWS[0]["events"][0], steps=True))
    items = with_ledger(folder(server.url, conditions=["cot", "oracle-2"]), rows=3, states=True).score().items()
    assert items["trace_read"].all()
    assert items[items["condition"] == "cot"]["first_wrong_step"].fillna(0).tolist() == [0, 3, 3]


def test_with_states_it_gets_probes(serve, folder):
    def steps(body):
        *lines, label = body["messages"][-1]["content"].split("\n")
        events = [re.sub(r"^\d+\. ", "", line) for line in body["messages"][0]["content"].split("\n") if "$" in line]
        before = Decimal(lines[-1].rpartition(" ")[2] if lines else re.search(r"of (\d+) dollars", str(body))[1])
        event = events[int(label[:-1]) - 1]
        return f" {event} -> {before + change(event) + ('-> _' in str(lines))}\n"

    study = with_ledger(folder(serve(steps).url, {"prefill": True}, conditions=None, probe=True), rows=1, states=True)
    probes = study.score().items("probes")
    assert set(probes["read"]) == {1}
    assert probes.groupby("view")["update"].mean().to_dict() == {"full": 1, "numbered": 1, "blank": 0, "recent": 1}


@pytest.mark.parametrize(
    ("old", "new", "design", "words"),
    [
        ("truth: closing", "truth: expected", {}, 'ledger.jsonl: line 1: has no "expected"; it has opening, events'),
        ("start: opening", "start: first", {}, 'line 1: has no "first"'),
        ("{{ list }}", "", {}, "prompt: must hold {{ list }}"),
        ("{{ start }}", "0", {}, "prompt: must hold {{ start }}"),
        ("{{ list }}", "{{ list }} {{ 7 * 7 }}", {}, "expressions are never run"),
        ("kind: decimal", "kind: int", {}, "closing: .* is not a whole number"),
        ("kind: decimal", "kind: bool", {}, "closing: .* is not True or False"),
        ("kind: decimal", "kind: !!python/object/apply:os.getcwd []", {}, "line 4"),
        ("{json: balance}", "{regex: '(a'}", {}, "answer.regex: is no regular expression"),
        ("{json: balance}", "{jsno: balance}", {}, 'Did you mean "json"'),
        ("data: ledger.jsonl", "data: ../ledger.jsonl", {}, "must lie in the folder that DVC watches"),
        ("", "", {"conditions": ["oracle-2"]}, "no states column"),
        ("", "", {"probe": True}, "no states column"),
        ("", "", {"conditions": ["tot"]}, "in its own words only"),
    ],
)
def test_a_mistake_is_named(folder, old, new, design, words):
    with pytest.raises(UserError, match=words.replace("{{", r"\{\{")):
        with_ledger(folder(**design), old=old, new=new).load()


def test_a_pattern_that_matches_no_reply_is_found_within_a_few_calls_and_mended_for_nothing(serve, folder):
    server = serve(right)
    study = with_ledger(
        folder(server.url, conditions=["cot", "ssq-2"]), 50, "{json: balance}", r"{regex: 'Total: (\S+)'}"
    )
    with pytest.raises(UserError, match=r"none of the first 8 replies holds the pattern Total.*balance"):
        study.generate()
    assert len(server.requests) == 8
    assert {
        row[3] for row in with_ledger(study, 50, "{json: balance}", r"""{regex: '"balance": (-?[\d.]+)'}""").outcomes()
    } == {"correct"}
    assert len(server.requests) == 150


@pytest.mark.parametrize(
    ("answer", "kind", "text", "value"),
    [
        ({"json": "balance"}, Decimal, 'First {"balance": 1}, or rather {"balance": "$1,200.50"}.', Decimal("1200.50")),
        ({"json": "$.a.b[1]"}, int, '{broken {"a": {"b": [1, 2]}} {"other": 3}', 2),
        ({"json": "balance"}, Decimal, '{"balance": 1} {"balance": "unknown"}', None),
        ({"json": "balance"}, Decimal, '<think>{"balance": 1}</think> Hm.', None),
        ({"json": "balance"}, Decimal, "{" * 50_000, None),
        ({"regex": r"^Total: (.*)$"}, int, "Total: 3\nTotal: −4\nBye", -4),
        ({"regex": r"\[.*\]"}, list[str], 'So ["a", "b"]', ["a", "b"]),
        ({}, int, "{Result: 7}", 7),
    ],
)
def test_an_answer_format_reads_the_last_answer_and_guesses_none(answer, kind, text, value):
    assert AnswerFormat.model_validate(answer).read(text, kind) == value


def task_file(tmp_path, data, kind="int", start=0, name="rows.csv"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    settings = {
        "name": "t",
        "data": name,
        "kind": kind,
        "columns": {"input": "The Events", "truth": "sum", "start": start},
    }
    (tmp_path / "t.yaml").write_text(json.dumps(settings | {"prompt": "From {{ start }}:\n{{ list }}"}))
    return tmp_path / "t.yaml"


EVENTS = ["add 1, twice", "add {{ start }}"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("rows.csv", pd.DataFrame({"the events": [EVENTS], "Sum": [2]}).to_csv()),
        (
            "rows.csv",
            "Title\r\n"
            + pd.DataFrame({"THE_EVENTS": ["\r\n".join(EVENTS)], "sum": [2.0]}).to_csv(sep=";", index=False),
        ),
        ("rows.json", json.dumps([{"The Events": EVENTS, "sum": "2"}], indent=2)),
        ("rows.parquet", pd.DataFrame({"The Events": [EVENTS], "sum": [2]}).to_parquet()),
    ],
    ids=range(4),
)
def test_rows_as_people_save_them(tmp_path, name, data):
    (item,) = load_task(task_file(tmp_path, data, name=name)).items_from_data
    assert (item.input, item.start, item.truth) == (EVENTS, 0, 2)


def test_the_datas_text_is_never_a_placeholder_and_a_record_is_carried(serve, tmp_path):
    row = {"The Events": EVENTS, "sum": {"n": 2, "last": "x"}}
    path = task_file(tmp_path, json.dumps(row), "record", {"n": 0, "last": "{{ list }}"}, "rows.jsonl")
    server = serve(lambda _: '{Result: {"n": 1, "last": "y"}}')
    solution = Solver(path, {"name": "m", "base_url": server.url}, chunk_size=1, folder=tmp_path).solve(EVENTS)
    assert [body["messages"][0]["content"] for body in server.requests] == [
        'From {"n": 0, "last": "{{ list }}"}:\nadd 1, twice',
        'From {"n": 1, "last": "y"}:\nadd {{ start }}',
    ]
    assert solution.answer == {"n": 1, "last": "y"}
