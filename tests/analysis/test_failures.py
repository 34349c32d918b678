"""What goes wrong first in a failed chain, and the headline that follows from it."""

import json
from random import Random

import pandas as pd
import pytest

from cotscope.commands.score import score_replies
from tests.support.server import completion
from tests.support.solvers import counting, problem

LETTERS = list("abaabbab")
RIGHT = ["1. a -> 1", "2. b -> 1", "3. a -> 2", "4. a -> 3", "5. b -> 3", "6. b -> 3", "7. a -> 4", "8. b -> 4"]
LOST = [*RIGHT[:3], "4. b -> 2", "5. b -> 2", "6. b -> 2", "7. a -> 3", "8. b -> 3"]
BEYOND = [f"{number}. b -> 4" for number in range(9, 30)]
CHAINS = [
    ("misread", [*LOST, "{Result: 3}"], "stop"),
    ("misread", [*LOST, *BEYOND], "length"),
    ("misread", [*LOST[:6], "...", "{Result: 9}"], "stop"),
    ("wrong_update", [*RIGHT[:6], "7. a -> 5", "8. b -> 5", "{Result: 5}"], "stop"),
    ("stopped_early", [*RIGHT[:6], "{Result: 3}"], "stop"),
    ("stopped_early", [*RIGHT[:4], "... and so on", "{Result: 5}"], "stop"),
    ("ran_on", [*RIGHT, "9. a -> 5", "{Result: 5}"], "stop"),
    ("ran_on", [*RIGHT, *BEYOND], "length"),
    ("cut_off", [*RIGHT[:5], "6. b"], "length"),
    ("cut_off", [*RIGHT, "Again:", *RIGHT, "Once more:", *RIGHT, "And again:", *RIGHT[:5]], "length"),
    ("empty", [""], "stop"),
    ("wrong_result", [*RIGHT, "{Result: 6}"], "stop"),
    ("format", [*RIGHT, "That is all."], "stop"),
    ("refused", ["No."], "content_filter"),
    ("wrong_answer", ["{Result: 7}"], "stop"),
    (None, [*RIGHT, "{Result: 4}"], "stop"),
]
CONTROLS = ["cot", "history-4", "filler-4", "ssq-4"]


def test_each_chain_is_counted_once_under_the_first_thing_that_went_wrong(tmp_path):
    rows = [
        {"task": "count", "model": f"m{index}", "input": LETTERS, "response": "\n".join(lines), "finish_reason": finish}
        for index, (_, lines, finish) in enumerate(CHAINS)
    ]
    (tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, rows)))
    score_replies(tmp_path / "replies.jsonl", tmp_path / "out", [])
    answers = json.loads((tmp_path / "out/answers.json").read_text())
    assert [[one["kind"] for one in answer["failures"]] for answer in answers] == [
        [kind] if kind else [] for kind, *_ in CHAINS
    ]
    assert pd.read_parquet(tmp_path / "out/items.parquet")["failure"].isna().sum() == 1


def told(study):
    """The answer, and the words that the terminal has for it."""
    reports = study.report().root / "reports"
    (answer,) = json.loads((reports / "answers.json").read_text())
    return answer, " ".join((reports / "answers.txt").read_text().split())


def lost_and_running_on(body):
    """On a long list it mostly misreads an early letter, and then never finds the end."""
    _, _, letters = problem(body)
    lines = counting(body, lambda _: False).split("\n")
    if len(letters) < 20 or Random(str(letters)).random() < 0.3:
        return completion("\n".join(lines), usage=None)
    lines[4] = f"5. {'ab'[letters[4] == 'a']} -> count {letters[:4].count('a') + (letters[4] == 'b')}"
    return completion("\n".join([*lines[:-1], *(f"{n}. b -> count 0" for n in range(41, 90))]), "length", usage=None)


@pytest.mark.lengthy
def test_chains_that_get_lost_and_run_on_are_not_given_more_tokens(serve, folder):
    answer, words = told(folder(serve(lost_and_running_on).url, lengths=[40], items=40, conditions=CONTROLS))
    assert [(one["kind"], one["share"]) for one in answer["failures"]] == [("misread", 1)]
    assert "max_tokens" not in words
    assert "Chunks help: sent 10 elements a call" in words
    assert answer["fix"]["accuracy"] == 1


@pytest.mark.lengthy
def test_chains_that_are_right_until_they_are_cut_off_are_given_more_tokens(serve, folder):
    def terse(body):
        lines = counting(body, lambda _: False).split("\n")
        return completion("\n".join(lines[:15]), "length" if len(lines) > 15 else "stop", usage=None)

    answer, words = told(folder(serve(terse).url, lengths=[40], items=20, conditions=CONTROLS))
    assert [cause["cause"] for cause in answer["causes"]] == ["truncation"]
    assert "Raise max_tokens" in words
    assert "gains +100.0 points" in words


@pytest.mark.lengthy
def test_a_model_that_fails_only_with_its_history_is_not_called_healthy(serve, folder):
    def confused(body):
        sees_old_states = "-> count" in str(body["messages"])
        slips = sees_old_states and Random(str(body["messages"])).random() < 0.5
        return completion(counting(body, lambda index: slips and not index), usage=None)

    study = folder(serve(confused).url, lengths=[40], items=80, conditions=CONTROLS)
    answer, words = told(study)
    (diagnosis,) = json.loads((study.root / "reports/diagnosis.json").read_text())
    (cause,) = answer["causes"]
    assert (cause["cause"], diagnosis["cause"], diagnosis["accuracy"]["cot"]["value"]) == ("interference",) * 2 + (1,)
    assert [cause["effect"], cause["low"], cause["high"]] == [
        diagnosis["size"][end] for end in ("value", "low", "high")
    ]
    assert "and on 100% with unrelated text" in words
    assert "Do not keep earlier turns" in words


@pytest.mark.lengthy
def test_a_cause_that_one_length_shows_is_not_lost_among_the_others(serve, folder):
    def only_when_long(body):
        slips = len(problem(body)[2]) > 30 and Random(str(body["messages"])).random() < 0.6
        return completion(counting(body, lambda index: slips and not index), usage=None)

    answer, _ = told(folder(serve(only_when_long).url, lengths=[20, 24, 28, 60], items=40, conditions=CONTROLS))
    assert [(cause["cause"], cause["length"], cause["items"]) for cause in answer["causes"]] == [
        ("chunk_size", "60", 40)
    ]


@pytest.mark.lengthy
def test_hidden_reasoning_still_gets_a_why_and_what_it_leaves_open(serve, folder):
    def hidden(body):
        slips = len(problem(body)[2]) > 30 and Random(str(body["messages"])).random() < 0.6
        steps, _, result = counting(body, lambda index: slips and not index).rpartition("\n")
        return completion(result, usage=None, reasoning=steps)

    answer, words = told(folder(serve(hidden).url, lengths=[60], items=40, conditions=CONTROLS))
    assert answer["failures"][0]["kind"] == "wrong_answer"
    assert "Why Chunks help" in words
    assert "since the steps lie in reasoning text" in words


@pytest.mark.lengthy
@pytest.mark.parametrize(("task", "afresh"), [("count", True), ("parity", False)])
def test_chunks_that_start_afresh_are_told_from_chunks_that_guess(serve, folder, task, afresh):
    def behave(body):
        letters = problem(body)[2]
        return f"{{Result: {letters.count('a') if afresh else Random(str(body['messages'])).random() < 0.5}}}"

    answer, words = told(folder(serve(behave).url, tasks=[task], lengths=[40], items=40, conditions=["cot", "ssq-4"]))
    assert ("Not known for one call. In chunks, it forgets" in words) == afresh
    assert [cause["cause"] for cause in answer["causes"]] == (["ignores_state"] if afresh else [])
