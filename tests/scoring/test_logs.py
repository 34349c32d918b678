"""Logs of other harnesses. The fixtures are as inspect_ai 0.3.298 and lm-eval 0.4.13 wrote them, against a scripted
server that slips at step 5 and cuts off its longest reply. Both reported an accuracy of 0.5 on the six inputs.
"""

import json
import re
import sys

import pandas as pd
import pytest

from cotscope import UserError
from cotscope.commands.score import score_replies
from cotscope.scoring.logs.grading import score_file
from cotscope.tasks import built_in
from cotscope.trace_sample import read_traces
from tests.support.studies import FIXTURES, REPOSITORY, read_csv, sh

EVAL = FIXTURES / "logs/inspect.eval"
(SAMPLES,) = (FIXTURES / "logs").glob("samples_*")


def items_of(folder):
    return pd.read_parquet(folder / "items.parquet")


def lines(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.lengthy
@pytest.mark.parametrize("form", ["eval", "json"])
def test_an_inspect_log_is_graded_against_its_own_targets_and_epochs_are_one_unit(tmp_path, form):
    logs = pytest.importorskip("inspect_ai.log")
    logs.write_eval_log(logs.read_eval_log(EVAL), str(file := tmp_path / f"log.{form}"))
    score_replies(EVAL if form == "eval" else file, tmp_path / "out", [])
    (cell,) = read_csv(tmp_path / "out/cells.csv")
    assert (cell["model"], cell["task"], cell["n"], cell["accuracy"]) == (
        "openai-api/bench/scripted",
        "letters",
        "6",
        "0.5",
    )
    items = items_of(tmp_path / "out").set_index("source")
    assert (len(items), items["outcome"]["sample 6, epoch 2"], items["prompt_tokens"].sum()) == (12, "truncated", 360)
    assert json.loads((tmp_path / "out/answers.json").read_text())[0]["horizon"] is None


@pytest.mark.lengthy
def test_lm_evals_samples_with_a_task_get_first_wrong_steps_and_can_be_shown_and_checked(tmp_path):
    sh(tmp_path, "cotscope", "score", SAMPLES, "--out", ".", "--task", "count", "--column", "input=metadata.letters")
    items = items_of(tmp_path)
    assert (len(items), set(items["model"]), (items["outcome"] == "correct").mean()) == (6, {"scripted"}, 0.5)
    assert items["first_wrong_step"][items["outcome"] == "wrong"].tolist() == [5, 5]
    shown = sh(tmp_path, "cotscope", "show", items["item_id"][3])
    assert "Count 'a'. List:" in shown
    assert ">> 5. b -> 4" in shown
    assert re.search(r"holds .* on \d+ items?, ", sh(tmp_path, "cotscope", "check", "--min-accuracy", "0"))


@pytest.mark.lengthy
def test_a_column_of_lengths_gives_a_horizon_and_a_pattern_reads_the_answers(tmp_path):
    rows = [
        {"q": f"{size}-{n}", "gold": "Worked out.\n#### 7", "meta": {"size": size}, "out": f"It is <{7 + (n < size)}>"}
        for size in range(2, 40, 2)
        for n in range(40)
    ]
    columns = ["input=q", "truth=gold", "length=meta.size", "response=out"]
    score_replies(lines(tmp_path / "log.jsonl", *rows), tmp_path / "out", [], columns, r"<(\d+)>")
    horizon = json.loads((tmp_path / "out/answers.json").read_text())[0]["horizon"]
    assert horizon["low"] <= 20 <= horizon["high"]
    assert built_in("count").result_in("<3>", int) is None


def test_a_batch_is_joined_to_its_requests_and_failed_calls_are_left_out(tmp_path, capsys):
    def request(name, letters):
        body = {"model": "m", "messages": [{"role": "user", "content": "Count."}], "metadata": {"letters": letters}}
        return {"custom_id": name, "body": body}

    def result(name, text):
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        return {"custom_id": name, "response": {"status_code": 200, "body": {"choices": [choice]}}}

    requests = lines(tmp_path / "in.jsonl", request("x", "a, b"), request("y", "a, a"), request("z", "b, b"))
    failed = {"custom_id": "z", "response": None, "error": {"code": "batch_expired"}}
    output = lines(tmp_path / "out.jsonl", result("y", "So there are 2."), failed, result("x", "ANSWER: 1"))
    options = {"columns": {"input": "body.metadata.letters"}, "requests": requests}
    score_file(output, tmp_path / "out", {"count": built_in("count")}, **options)
    rows = items_of(tmp_path / "out")[["source", "outcome", "truth_in_prose"]].to_numpy().tolist()
    assert rows == [["line 1", "unparsed", True], ["line 3", "correct", False]]
    assert "1 of its calls failed" in capsys.readouterr().err
    with pytest.raises(UserError, match="--requests"):
        score_file(output, tmp_path / "out", {})
    with pytest.raises(UserError, match="is a batch's input"):
        score_file(requests, tmp_path / "out", {})


def test_replies_to_a_task_from_data_are_read_in_its_own_format(tmp_path):
    row = json.loads((REPOSITORY / "examples/ledger/ledger.jsonl").read_text().splitlines()[0])
    file = lines(tmp_path / "log.jsonl", {"input": row["events"], "response": json.dumps({"balance": row["closing"]})})
    score_replies(file, tmp_path / "out", [REPOSITORY / "examples/ledger/ledger.yaml"])
    assert items_of(tmp_path / "out")["outcome"].tolist() == ["correct"]
    assert json.loads(read_traces(tmp_path / "out")[0]["input"]) == row["events"]


def test_rows_that_differ_in_their_start_alone_are_two_items(tmp_path, capsys):
    known = json.loads((REPOSITORY / "examples/ledger/ledger.jsonl").read_text().splitlines()[0])
    rows = [known, known | {"opening": 7, "closing": 8}, known | {"opening": 0, "closing": 1}]
    answered = [row | {"response": json.dumps({"balance": row["closing"]})} for row in rows]
    file = lines(tmp_path / "log.jsonl", *answered)
    score_replies(file, tmp_path / "out", [REPOSITORY / "examples/ledger/ledger.yaml"])
    items = items_of(tmp_path / "out")
    assert (items["outcome"].tolist(), items["item_index"].tolist()) == (["correct"] * 3, [0, 1, 2])
    assert "opening" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task_files": ["count"]}, 'has no "input". Say where'),
        ({"columns": ["length=metadata.size"]}, 'no "size". There are letters, length'),
        ({"columns": ["lenght=metadata.length"]}, "length"),
        ({"columns": ["metadata.length"]}, "NAME=PATH"),
        ({"answer": "(a"}, "no regular expression"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        score_replies(SAMPLES, tmp_path, **{"task_files": []} | options)


def test_a_log_without_generated_text_is_refused(tmp_path):
    row = {"doc": {}, "resps": [[["-1.2", "False"]], [["-0.3", "True"]]], "arguments": {}}
    with pytest.raises(UserError, match="no generate_until sample"):
        score_file(lines(tmp_path / "samples.jsonl", row), tmp_path, {})


@pytest.mark.lengthy
def test_a_damaged_log_is_refused_by_name(tmp_path):
    pytest.importorskip("inspect_ai.log")
    (file := tmp_path / "half.eval").write_bytes(EVAL.read_bytes()[:9000])
    with pytest.raises(UserError, match=r"half\.eval.*no whole log of inspect_ai"):
        score_file(file, tmp_path, {})


@pytest.mark.lengthy
def test_what_inspect_itself_writes_under_limits_epochs_and_a_cache(tmp_path, capsys):
    pytest.importorskip("inspect_ai")
    log = sh(tmp_path, sys.executable, FIXTURES / "logs/run_inspect.py").splitlines()[-1]
    score_replies(tmp_path / log, tmp_path / "out", [])
    (cell,) = read_csv(tmp_path / "out/cells.csv")
    items = items_of(tmp_path / "out")
    assert (cell["n"], cell["accuracy"]) == ("4", "0.5")
    assert items["outcome"].value_counts().to_dict() == {"correct": 4, "truncated": 4}
    assert set(items["prompt_tokens"][items["outcome"] == "correct"]) == {45}
    assert "own score is 50.0%, and ours is 50.0%. They agree on each." in capsys.readouterr().out


@pytest.mark.lengthy
def test_lm_evals_own_filter_is_used_and_differences_are_listed(tmp_path, capsys):
    sample = json.loads(SAMPLES.read_text().splitlines()[0])

    def logged(number, reply, filtered, score):
        asked = {"gen_args_0": {"arg_0": f"Question {number}", "arg_1": {}}}
        return sample | {"arguments": asked, "resps": [[reply]], "filtered_resps": [filtered], "exact_match": score}

    rows = [
        logged(1, "1 and 1 make 2. The answer is 2.", "2.", 1.0),
        logged(2, "The answer is 3.", "3", 0.0),
        logged(3, "Hm.", "[invalid]", 0.0),
        logged(4, r"\boxed{2}", "[invalid]", 0.0),
    ]
    score_replies(lines(tmp_path / SAMPLES.name, *rows), tmp_path / "out", [])
    assert items_of(tmp_path / "out")["outcome"].tolist() == ["correct", "wrong", "unparsed", "correct"]
    assert "own score is 25.0%, and ours is 50.0%" in capsys.readouterr().out
    assert [row["source"] for row in read_csv(tmp_path / "out/differences.csv")] == ["line 4"]


@pytest.mark.parametrize(
    ("truth", "answer", "outcome"),
    [
        ("B", "B) the shed", "correct"),
        ("(B)", "b", "correct"),
        ("A", "A shed", "wrong"),
        ("B", "B) the shed or C) the barn", "wrong"),
        ("2/7", r"\frac{4}{14}", "correct"),
        (r"\frac{1}{2}", "0.5", "correct"),
        ("2/7", r"\frac{2}{9}", "wrong"),
        ("11/2", "1 1/2", "wrong"),
        ("11/2", r"1\frac{1}{2}", "wrong"),
        ("A", "A) or B", "wrong"),
        ("A", "A: no wait, B", "wrong"),
        ("B", "B. A shed", "correct"),
        ("Yes", "yes, it is", "correct"),
    ],
)
def test_a_choice_and_a_fraction_are_graded_by_their_value(tmp_path, truth, answer, outcome):
    row = {"input": "Which?", "truth": truth, "response": f"Answer: {answer}"}
    score_file(lines(tmp_path / "log.jsonl", row), tmp_path / "out", {})
    assert items_of(tmp_path / "out")["outcome"].tolist() == [outcome]


def test_one_input_with_two_truths_is_refused_with_a_remedy(tmp_path):
    rows = [{"input": "Which?", "truth": truth, "response": "Answer: 1", "id": truth} for truth in (1, 2)]
    with pytest.raises(UserError, match=r"line 2: has the input of line 1.*--column input=id"):
        score_file(lines(tmp_path / "log.jsonl", *rows), tmp_path / "out", {})
    score_file(tmp_path / "log.jsonl", tmp_path / "out", {}, columns={"input": "id"})
    assert sorted(items_of(tmp_path / "out")["outcome"]) == ["correct", "wrong"]


@pytest.mark.lengthy
def test_a_label_cannot_steer_a_terminal_from_any_text_file(tmp_path):
    row = {"input": "Which?", "truth": 1, "response": "Answer: 1", "model": "m\x1b[2J", "condition": "c\x1b[2J"}
    score_replies(lines(tmp_path / "log.jsonl", row), tmp_path / "out", [])
    texts = [path for path in (tmp_path / "out").iterdir() if path.suffix in (".txt", ".md", ".csv", ".tex", ".json")]
    assert len(texts) > 4
    assert not [path.name for path in texts if "\x1b" in path.read_text()]


def score_filtered(suite, out):
    """As lm-eval 0.4.13 wrote the samples, with `--limit 15`. Its results are cut down to scores and filters."""
    (samples,) = (FIXTURES / "logs/filters").glob(f"samples_{suite}_*")
    score_replies(samples, out, [])
    return items_of(out)


def test_each_of_lm_evals_filters_has_its_score_told(tmp_path, capsys):
    score_filtered("sums", tmp_path)
    said = capsys.readouterr()
    assert "own score is 53.3%, and ours is 53.3%. They agree on each." in said.out
    assert 'Under its filter "flexible-extract", the log\'s own score is 73.3%.' in said.err


def test_lm_evals_repeats_are_each_read_by_its_pattern_and_the_score_of_their_vote_is_told(tmp_path, capsys):
    outcomes = score_filtered("votes", tmp_path)["outcome"].value_counts().to_dict()
    assert outcomes == {"correct": 24, "wrong": 12, "unparsed": 9}
    assert 'Under its filter "maj", the log\'s own score is 60.0%.' in capsys.readouterr().err


def test_a_log_without_lengths_gets_no_horizon_and_no_length_in_its_answer(tmp_path):
    rows = [{"input": f"Question {number}", "truth": 1, "response": "Hm."} for number in range(30)]
    score_replies(lines(tmp_path / "log.jsonl", *rows), tmp_path / "out", [])
    (answer,) = json.loads((tmp_path / "out/answers.json").read_text())
    assert (answer["horizon"], answer["causes"]) == (None, [])
    assert "length" not in (tmp_path / "out/answers.txt").read_text("utf-8")
