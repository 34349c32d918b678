import json
import shutil

import pytest

from cotscope import Fold, UserError, read_trace, run
from tests.support.solvers import perfect, problem
from tests.support.studies import REPOSITORY

TASK = """\
import random
from cotscope import Fold

class Total(Fold[int, int]):
    name = "total"
    question = "Add them up."
    start = 0

    def draw(self, rng):
        return rng.randint(1, 1000)

    def step(self, total, number):
        return total + number
"""


@pytest.mark.lengthy
def test_the_example_gets_every_protocol_and_worked_examples(serve, folder):
    chunked = [f"{name}-2" for name in ("ssq", "summary", "oracle", "history", "filler", "foreign")]
    conditions = ["direct", "cot", "tot", "got", "vote-3", "cot+neutral", "cot+incorrect", "ssq-3+correct", *chunked]
    study = folder(serve().url, {"examples": 3}, tasks=["custom/balance.py"], conditions=conditions, items=5)
    shutil.copy(REPOSITORY / "custom/balance.py", study.root / "custom")
    assert [(row["condition"], row["accuracy"]) for row in study.report().rows()] == [(c, "1.0") for c in conditions]
    assert json.loads(study.items()["truth"][0]).keys() == {"balance", "fees"}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("rng.randint", "random.randint", "is not deterministic"),
        ("total + number", "total + random.randint(1, 10**9)", "is not deterministic"),
        ("total + number", "total // 0", "line 13: ZeroDivisionError"),
        ("total + number", "total + number / 7", "cannot be read back"),
        ("total + number", "{total, number}", "TypeError"),
        ("return total + number", "return total +", "SyntaxError"),
        ("def step", "def stop", "step"),
        ('    question = "Add them up."\n', "", "needs a `question`"),
        ("Fold[int, int]", "Fold[int, float]", "Use Decimal"),
        ("start = 0", 'start = 0\n    asks = "the sum",', "stray comma"),
        ('"total"', '"default"', "cannot name the task"),
        ("start = 0", "start = 0\n    balanced = True", "more than 5 answers"),
        ("(Fold[int, int])", "", "must define one class"),
    ],
)
def test_a_faulty_task_is_caught_before_any_call(serve, folder, old, new, words):
    server = serve()
    study = folder(server.url, tasks=["custom/total.py"])
    (study.root / "custom/total.py").write_text(TASK.replace(old, new))
    with pytest.raises(UserError) as caught:
        study.generate()
    assert "custom/total.py" in str(caught.value)
    assert words in str(caught.value)
    assert not server.requests


def test_a_state_that_is_changed_in_place_is_caught(folder):
    study = folder(tasks=["custom/total.py"])
    source = TASK.replace("int, int", "int, list[int]").replace("start = 0", "start = []")
    (study.root / "custom/total.py").write_text(source.replace("total + number", "total.append(number) or total"))
    with pytest.raises(UserError, match="in place"):
        study.load()


def test_chunks_report_the_state_and_the_last_the_answer(serve, folder):
    server = serve(lambda body: "{Result: 5}" if "whole state" in body["messages"][-1]["content"] else "{Result: True}")
    study = folder(server.url, tasks=["custom/total.py"], conditions=["ssq-2"], items=1)
    (study.root / "custom/total.py").write_text(TASK + "\n    def answer(self, total):\n        return total > 0\n")
    assert study.outcomes()[0][2:] == ["true", "correct"]
    assert "Start state: 5" in server.requests[1]["messages"][-1]["content"]


def test_an_own_solve_prompt_is_used_in_every_turn(serve, folder):
    server = serve()
    prompts = {"solve": "MINE {{ question }}\n\n{{ input }}"}
    folder(server.url, {"examples": 2}, prompts=prompts, conditions=["cot+correct"], items=1).generate()
    assert [message["content"][:4] for message in server.requests[0]["messages"][::2]] == ["MINE"] * 3


@pytest.mark.lengthy
def test_own_wording_is_sent_and_templates_are_ranked(serve, folder):
    server = serve(lambda body: perfect(body) if "the tally" in str(body) else "{Result: 99}")
    templates = {"tally": {"writes": "the tally", "line": "{{ element }} makes {{ after }}"}}
    prompts = {"system": "Be brief.", "question": {"count": "How many a's?"}}
    conditions = ["cot+correct", "cot+tally"]
    study = folder(server.url, {"examples": 1}, templates=templates, prompts=prompts, conditions=conditions).report()
    system, asked, answered, _ = (message["content"] for message in server.requests[-1]["messages"])
    assert system == "Be brief."
    assert asked.startswith("How many a's? Think step by step. At each step, write down the tally.")
    assert answered.startswith("1. a makes 3\n")
    best, second = study.rows("templates")
    assert (best["condition"], best["rank"], second["rank"]) == ("cot+tally", "1", "2")
    assert float(second["gap_to_the_best_p"]) == pytest.approx(2 / 2**10, abs=1e-6)


class Clock(Fold[int, int]):
    """Its `fold` does more than its steps, and each input has a start of its own."""

    name, question, start, alphabet = "clock", "Add them up.", 0, (5, 7, 9)

    def step(self, hour, hours):
        return hour + hours

    def fold(self, hour, elements):
        return (hour + sum(elements)) % 12

    def start_of(self, given):
        return len(given)


def test_true_states_come_from_the_tasks_own_fold_and_start(serve, tmp_path):
    server = serve(lambda body: "{Result: 10}")
    model = {"name": "m", "base_url": server.url}
    frame = run(Clock, "oracle-2", model, inputs=[[9, 9, 5, 7]], folder=tmp_path)
    starts = sorted(int(problem(body)[1]) for body in server.requests)
    assert (starts, frame["truth"].tolist(), frame["outcome"].tolist()) == ([4, 10], ["10"], ["correct"])
    assert read_trace(Clock, [5, 7, 9], "1. 5 -> 8\n2. 7 -> 15\n3. 9 -> 24") == (None, None)


def test_a_task_of_ones_own_may_have_a_built_in_name_unless_that_one_is_in_the_study(folder):
    study = folder(tasks=["custom/own.py"])
    balance = (REPOSITORY / "custom/balance.py").read_text()
    (study.root / "custom/own.py").write_text(balance.replace('name = "balance"', 'name = "count"'))
    study.load()
    study.params["experiments"]["other"] = {"tasks": ["count"]}
    with pytest.raises(UserError, match='named "count", as a built-in one'):
        study.load()
