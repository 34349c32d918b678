"""Cases in which a verdict is easily false. Each may go wrong in at most 5% of runs."""

import json
from functools import partial
from random import Random

import numpy as np
import pytest

from cotscope.analysis.rules import PARTS
from cotscope.commands.score import score_replies
from cotscope.replies import Reply
from cotscope.report.answer_files import diagnosis_record
from tests.analysis.test_diagnosis import LADDER, PLANTED, cell, diagnose_cells, diagnosed
from tests.support.server import completion
from tests.support.solvers import counting, erratic, perfect, problem
from tests.support.studies import read_csv

lengthy, slow = (partial(pytest.param, marks=mark) for mark in (pytest.mark.lengthy, pytest.mark.slow))


def ladder(rng, n, accuracies, cut=(0, 0, 0, 0), chance=0.1):
    """`cut` is the share of each rung's items that is cut off."""
    cells = []
    for name, accuracy, share in zip(LADDER, accuracies, cut, strict=True):
        lost = rng.random(n) < share
        outcomes = np.where(lost, "truncated", "wrong")
        cells.append(one := cell(name, (rng.random(n) < accuracy) & ~lost, outcome=outcomes))
        one.facts.chance = chance
    return diagnose_cells(cells)[0]


def shares(one):
    return {cause.cause: cause.share for cause in one.causes}


def names_a_mechanism(one):
    return bool(shares(one).keys() & PARTS.keys())


def blames_steps(one):
    return "step_errors" in shares(one)


ROWS = {
    "chunks do harm": (
        {"n": 200, "accuracies": (0.8, 0.4, 0.6, 0.6)},
        lambda one: "Solve in chunks" in str(diagnosis_record(one)["advice"]) or names_a_mechanism(one),
    ),
    "only the filler distracts": ({"n": 200, "accuracies": (0.6, 0.6, 0.4, 0.6)}, names_a_mechanism),
    "the error is halved": ({"n": 500, "accuracies": (0.92, 0.92, 0.96, 0.96)}, blames_steps),
    "parity near chance": ({"n": 500, "accuracies": (0.5, 0.5, 0.544, 0.544), "chance": 0.5}, blames_steps),
    "truncation on one side": ({"n": 1000, "accuracies": (0.8,) * 4, "cut": (0.04, 0.04, 0, 0)}, names_a_mechanism),
    "non-answers everywhere": (
        {"n": 50, "accuracies": (0.5, 0.5, 0.83, 0.83), "cut": (0.1,) * 4},
        lambda one: one.obstacle == "non_answers",
    ),
    "two equal gaps": (
        {"n": 1000, "accuracies": (0.4, 0.6, 0.8, 0.8)},
        lambda one: (
            [shares(one).get(name) for name in ("chunk_size", "interference")] != pytest.approx([1 / 3] * 2, abs=0.11)
        ),
    ),
    "a small gap beside many failures": (
        {"n": 10_000, "accuracies": (0.4, 0.4, 0.43, 0.43)},
        lambda one: one.cause == "interference" or shares(one).get("interference", 0) > 0.1,
    ),
}


@pytest.mark.parametrize("runs", [lengthy(40), slow(400)])
@pytest.mark.parametrize("row", ROWS)
def test_a_verdict_is_seldom_false(row, runs):
    (design, is_false), rng = ROWS[row], np.random.default_rng(0)
    false = sum(bool(is_false(ladder(rng, **design))) for _ in range(runs))
    print(f"{row}: {false} of {runs}")
    assert false <= 0.05 * runs


@pytest.mark.parametrize("runs", [lengthy(8), slow(100)])
def test_a_deterministic_model_whose_errors_ignore_the_context(folder, runs):
    def model(seed):
        def behave(body, _):
            rng = Random(f"{seed}{body['messages']}")
            return Reply(text=counting(body, lambda _: rng.random() < 0.04))

        return behave

    conditions = ["cot", "history-4", "filler-4", "ssq-4"]
    false = sum(names_a_mechanism(diagnosed(folder, model(seed), seed, 200, conditions)) for seed in range(runs))
    print(f"{false} of {runs}")
    assert false <= 0.05 * runs


def test_reasoning_that_only_the_usage_shows_names_no_cause(folder):
    def hidden(body, rng):
        result = PLANTED["chunk_size"](body, rng).text.rpartition("\n")[2]
        return Reply(text=result, completion_tokens=200, reasoning_tokens=190)

    assert diagnosed(folder, hidden, items=200).obstacle == "reasoning"


def answer_of(study):
    (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
    return answer


def by_length(body):
    """Wrong on half of the long lists, and on one short one in a hundred."""
    wrong = Random(str(body["messages"])).random() < (0.5 if len(problem(body)[2]) > 20 else 0.01)
    return completion(counting(body, lambda index: wrong and not index), usage=None)


@pytest.mark.lengthy
def test_a_fix_that_is_shown_is_given_though_the_cause_is_unknown(serve, folder):
    answer = answer_of(folder(serve(by_length).url, lengths=[10, 15, 50], items=38, conditions=["cot", "ssq-5"]))
    fix = answer["fix"]
    assert (answer["causes"], fix["chunk_size"], fix["meets_target"], fix["confirmed"]) == ([], 10, False, False)


@pytest.mark.lengthy
def test_lengths_and_experiments_are_pooled(serve, folder):
    study = folder(serve(by_length).url, lengths=[30, 32, 34], items=6, conditions=LADDER)
    study.params["experiments"]["more"] = study.experiment | {"lengths": [34, 36, 38, 40]}
    (cause,) = answer_of(study)["causes"]
    assert (cause["cause"], cause["items"]) == ("chunk_size", 36)
    assert {one["cause"] for one in json.loads((study.root / "reports/diagnosis.json").read_text())} == {"inconclusive"}


@pytest.mark.lengthy
def test_conditions_that_send_the_same_prompts_get_a_warning_and_no_gap(serve, folder, capsys):
    prompts = {"solve": "{{ question }} {{ ending }}\n\n{{ input }}"}
    study = folder(serve(erratic).url, conditions=["cot", "cot+correct", "ssq-2"], prompts=prompts).report()
    assert [row["condition"] for row in study.rows("gaps")] == ["ssq-2"]
    assert "cot and cot+correct send the very same prompts" in capsys.readouterr().err


def test_many_replies_to_one_input_are_one_unit(tmp_path):
    rows = [
        {
            "task": "count",
            "input": ["a"] * length,
            "condition": name,
            "response": f"{{Result: {length * (length > fails)}}}",
        }
        for name, fails in (("cot", 5), ("terse", 3))
        for length in range(1, 11)
        for _ in range(20)
    ]
    rows = [row | {"input": [*row["input"], *["b"] * (10 - len(row["input"]))]} for row in rows]
    (file := tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, rows)))
    score_replies(file, tmp_path / "out", [])
    (gap,) = read_csv(tmp_path / "out/gaps.csv")
    assert (gap["n"], gap["gap"], gap["p"]) == ("10", "0.2", "0.5")
    assert [row["n"] for row in read_csv(tmp_path / "out/cells.csv")] == ["10", "10"]


def test_models_are_compared_on_the_same_items(serve, folder):
    study = folder(serve(lambda body: perfect(body) if body["model"] == "scripted" else completion("{Result: 99}")).url)
    study.params["models"]["worse"] = study.model | {"name": "worse"}
    (row,) = study.report().rows("models")
    assert (row["model"], row["against_model"], row["gap"], float(row["p"])) == (
        "worse",
        "m",
        "-1.0",
        pytest.approx(2 / 2**10, abs=1e-6),
    )
