import json

import pandas as pd
import pytest

from cotscope import UserError
from cotscope.commands.score import score_replies
from cotscope.scoring.logs.grading import score_file
from tests.support.studies import REPOSITORY, read_csv, sh

REPLIES = """\
Replies from May;;;;

Task;Input;Response;Condition;Finish Reason
count;[a, b];"1. a -> 1
2. b -> 1
{Result: 1}";cot;stop
count;[a, a];"1. a -> 1
2. b -> 1
{Result: 1}";cot;
count;[a, a];{Result: 2};=mine;length
count;[a, b];;=mine;stop
"""


@pytest.mark.lengthy
def test_replies_from_elsewhere_are_graded_and_paired_by_input(tmp_path):
    (tmp_path / "replies.csv").write_bytes(b"\xef\xbb\xbf" + REPLIES.replace("\n", "\r\n").encode())
    sh(tmp_path, "cotscope", "score", "replies.csv", "--out", "out")
    items = pd.read_parquet(tmp_path / "out/items.parquet")
    assert items["outcome"].tolist() == ["correct", "wrong", "truncated", "unparsed"]
    assert items["item_index"].tolist() == [0, 1, 1, 0]
    assert (items["first_wrong_step"][1], items["error_kind"][1]) == (2, "misread")
    cells = read_csv(tmp_path / "out/cells.csv")
    assert [(row["condition"], row["accuracy"]) for row in cells] == [("cot", "0.5"), ("'=mine", "0.0")]
    assert (tmp_path / "out/index.html").exists()


def test_an_own_task_and_a_second_run_into_the_same_folder(tmp_path):
    row = '{"task": "balance", "input": [-100.10], "response": "{Result: {balance: -2.6, fees: 1}}"}'
    (file := tmp_path / "replies.jsonl").write_text(row)
    for _ in range(2):
        score_replies(file, tmp_path, [REPOSITORY / "custom/balance.py"])
    assert read_csv(tmp_path / "cells.csv")[0]["correct"] == "1"


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("cuont,[a],x,", 'line 2: unknown task "cuont"'),
        ("cycle,[7],x,", "line 2: input: does not fit cycle"),
        ("count,[a],x,error", "line 2: finish_reason"),
        ("count,[a]", 'line 2: has no "response"'),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(tmp_path, row, words):
    (file := tmp_path / "replies.csv").write_text(f"task,input,response,finish_reason\n{row}\n")
    with pytest.raises(UserError, match=words):
        score_replies(file, tmp_path / "out", [])
    assert not (tmp_path / "out").exists()


def test_unused_columns_are_named(tmp_path, capsys):
    (file := tmp_path / "replies.csv").write_text("task,input,response,stop_reason\ncount,[a],x,length\n")
    score_file(file, tmp_path / "out", {})
    assert "not used: stop_reason" in capsys.readouterr().err


def test_a_file_of_the_users_is_not_overwritten(tmp_path):
    (file := tmp_path / "cells.csv").write_text(content := "task,input,response\ncount,[a],x\n")
    with pytest.raises(UserError, match="did not write"):
        score_replies(file, tmp_path, [])
    assert file.read_text() == content


FIVE = "task,input,response,model,condition\n"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (FIVE + 'count,"[a,b]",Well, so {Result: 1}', "line 2: the response seems to go on"),
        (FIVE + 'count,"[a,b]",{Result: 1}, I think,m', "line 2: the response seems to go on"),
        (FIVE + 'count,"[a,b]",Well,so {Result: 1}', "line 2: model: holds a result"),
        (FIVE + "sort,[1],{Result: [1,2]}", "line 2: model: holds a result"),
        (FIVE.replace(",", ";") + "count;[a,b];Well; so it is 1", "line 2: the response seems to go on"),
        (FIVE + "count,[a],NULL,m,cot", "line 2: response: is null"),
        ('{"task": "count", "input": ["a"], "response": null}', "line 1: response: is null"),
        ('{"task": "count", "input": ["a"], "response": NaN, "finish_reason": "stop"}', "line 1: response: is null"),
    ],
)
def test_a_response_that_is_split_or_missing_is_not_scored(tmp_path, content, words):
    (file := tmp_path / "replies.csv").write_text(content)
    with pytest.raises(UserError, match=words):
        score_file(file, tmp_path / "out", {})


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (FIVE + 'count,"[a,b]","Well, so {Result: 1}",m', "correct"),
        (FIVE + 'count,"[a,b]", So {Result: 1}, m, cot', "correct"),
        (FIVE.replace(",", ", ") + 'count, "[a,b]", So {Result: 1}, m, cot', "correct"),
        (
            '{"task": "count", "input": ["a"], "response": null, "model": "m", "finish_reason": "MAX_TOKENS"}',
            "truncated",
        ),
        ('{"task": "count", "input": ["a"], "response": "", "model": "m"}', "unparsed"),
    ],
)
def test_a_response_that_is_whole_is_scored(tmp_path, content, outcome):
    (file := tmp_path / "replies.csv").write_text(content)
    score_file(file, tmp_path / "out", {})
    assert pd.read_parquet(tmp_path / "out/items.parquet")[["model", "outcome"]].to_numpy().tolist() == [["m", outcome]]


@pytest.mark.lengthy
def test_a_reply_past_the_size_limit_is_counted_as_cut_off_and_not_read(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("cotscope.traces.reader.segmentations", None)
    row = {"task": "count", "input": ["a"], "response": "1. a -> 1\n" * 1_000_000 + "{Result: 1}"}
    (file := tmp_path / "replies.jsonl").write_text(json.dumps(row))
    score_replies(file, tmp_path / "out", [])
    assert read_csv(tmp_path / "out/cells.csv")[0]["truncated"] == "1"
    assert "longer than the limit of 1,000,000 characters" in capsys.readouterr().err
