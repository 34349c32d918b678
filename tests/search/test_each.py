"""Searches with one result for each element, from a task file to the answer and its recipe."""

import json
from html import unescape
from random import Random

import numpy as np
import pytest

from cotscope import Solver
from cotscope.commands.printed import print_answers
from cotscope.commands.solve import solve_file
from cotscope.errors import UserError
from cotscope.statistics import gap_in_groups, share_in_groups
from cotscope.trace_sample import read_traces
from tests.support.elements import LEDGER, change, elements_in, events, ledger, messages, reader, saved, topic
from tests.support.server import Server
from tests.support.studies import Folder

WITH_RESULTS = LEDGER["columns"] | {"results": "changes"}


@pytest.fixture
def searched(tmp_path):
    servers = []

    def search(task, behave, **keys):
        servers.append(Server(behave))
        study = Folder(tmp_path, servers[-1].url, {"same_model": True})
        study.params["models"] |= {"p": study.model} if "proposer" in keys else {}
        study.params["experiments"] = {"e": {"tasks": [f"custom/{task.name}"], "search": ["fix"]} | keys}
        (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
        return answer, " ".join((tmp_path / "reports/answers.txt").read_text().split()), servers[-1]

    yield search
    for server in servers:
        server.stop()


def wrong_on_refunds(element, body):
    return -change(element) if "refund" in element else change(element)


def test_code_keeps_the_state_and_the_control_shows_why(searched, tmp_path):
    answer, _, server = searched(ledger(tmp_path / "custom"), reader(slip=1), target=0.8)
    fix, baseline = answer["fix"], answer["baseline"]
    assert (fix["memory"], fix["confirmed"], fix["chunk_size"], fix["echo"]) == ("each", True, 12, False)
    assert (baseline["condition"], baseline["accuracy"], baseline["items"]) == ("cot", 0, 24)
    assert [(one["cause"], one["effect"]) for one in answer["causes"]] == [("state_slips", 1)]
    measured = next(body for body in server.requests if elements_in(body) and "ELEMENT" not in str(body))
    listed = events(Random(1), 500)
    with Solver.load(tmp_path / fix["recipe"], folder=tmp_path) as solver:
        assert solver.solve(listed, 3).answer == 3 + sum(map(change, listed))
        solver.solve(elements_in(measured), 0)
    assert server.requests[-1] == measured
    with Solver.load(tmp_path / fix["recipe"], task=tmp_path / "custom/book.yaml", store=False) as solver:
        assert solver.solve(listed, 3).answer == 3 + sum(map(change, listed))
    assert json.loads((tmp_path / fix["recipe"]).read_text())["format"] == 3


def test_the_page_holds_an_item_under_todays_prompt_and_under_the_fix(searched, tmp_path):
    searched(ledger(tmp_path / "custom"), reader(slip=1), target=0.8)
    shown = read_traces(tmp_path / "data/scores")[0]["conditions"]
    outcomes = {name: view["outcome"] for name, view in shown.items()}
    assert list(outcomes.values()) == ["wrong", "correct", "wrong"]
    assert [name.startswith("12 a call, each") for name in outcomes] == [False, True, True]


def test_the_state_is_not_blamed_where_the_form_alone_mends_it(searched, tmp_path):
    answer, _, _ = searched(ledger(tmp_path / "custom"), reader(), target=0.8)
    assert answer["fix"]["memory"] == "each" and answer["causes"] == []


def test_the_cause_is_found_even_if_the_budget_ends_the_race(searched, tmp_path):
    def careless(element, body):
        return change(element) + (Random(element).random() < 0.015)

    task = ledger(tmp_path / "custom")
    answer, text, _ = searched(task, reader(careless, slip=1), target=0.8, budget={"max_calls": 700})
    assert answer["fix"] is None and "budget ran out" in text
    assert [one["cause"] for one in answer["causes"]] == ["state_slips"]


def test_a_prompt_that_nothing_beats_is_not_offered_as_its_own_fix(searched, tmp_path):
    def mostly_right(body):
        changes = [change(line) for line in body["messages"][0]["content"].splitlines() if "$" in line]
        return f"Result: {100 + sum(changes) + (Random(str(changes)).random() < 0.15)}"

    answer, text, _ = searched(
        ledger(tmp_path / "custom", each=None), mostly_right, target=0.8, budget={"max_calls": 40}
    )
    assert answer["fix"] is None and answer["best"]["accuracy"] > 0.8
    assert "did better than today's prompt. It may meet the target of 80%, but that is not confirmed." in text


def test_an_echo_is_chosen_where_only_it_keeps_the_lines_in_place(searched, tmp_path):
    def drifting(lines):
        return lines if "->" in lines[0] else [*lines[:-1], f"{len(lines)}. 0"]

    answer, _, _ = searched(ledger(tmp_path / "custom"), reader(damage=drifting), target=0.8)
    assert (answer["fix"]["echo"], answer["fix"]["chunk_size"]) == (True, 12)


def test_examples_come_from_the_rows_for_choosing_and_the_wrong_sort_goes_first(searched, tmp_path):
    def learns(element, body):
        return change(element) if len(body["messages"]) > 1 else wrong_on_refunds(element, body)

    answer, _, _ = searched(ledger(tmp_path / "custom", columns=WITH_RESULTS), reader(learns), target=0.8)
    examples = json.loads((tmp_path / answer["fix"]["recipe"]).read_text())["task"]["each"]["examples"]
    assert [one["element"].split()[1] for one in examples][::3] == ["refund", "refund"]


def test_elements_that_are_wrong_alone_are_shown_but_stay_out_of_answers_json(searched, tmp_path):
    task = ledger(tmp_path / "custom", length=8, columns=WITH_RESULTS)
    answer, text, _ = searched(task, reader(wrong_on_refunds), target=0.8)
    assert answer["fix"] is None and [one["cause"] for one in answer["causes"]] == ["misjudges"]
    assert "even when each is sent alone" in text and "like 'We refund $" in text and "like 'We pay" not in text
    assert "We refund" not in json.dumps(answer)


def test_a_task_without_an_each_is_shown_the_lines_or_given_a_proposers(searched, tmp_path, capsys):
    task = ledger(tmp_path / "custom", length=4, each=None)
    answer, text, _ = searched(task, reader(), target=0.8)
    assert answer["fix"] is None and "Add this to the task's file: each: prompt:" in text
    # With a margin, pasted lines would become part of a prompt above them.
    print_answers(tmp_path / "reports/answers.txt", details=True)
    assert "\neach:\n  prompt:" in capsys.readouterr().out
    design = f"<each>{{}}</each><each>{json.dumps(LEDGER['each'])}</each>"
    behave = reader(otherwise=lambda body: design if "<each>" in str(body) else "Result: 0")
    answer, text, _ = searched(task, behave, target=0.8, proposer="p", models=["m"])
    assert answer["fix"]["memory"] == "each" and "nothing that it wrote" not in text
    assert "each: prompt: By how much does each event change the balance? kind: decimal combine: sum" in text


def test_a_proposer_that_writes_nothing_of_use_is_named(searched, tmp_path):
    task = ledger(tmp_path / "custom", length=4, each=None)
    _, text, _ = searched(task, reader(), target=0.8, proposer="p", models=["m"])
    assert "The proposer was asked, but nothing that it wrote could be used." in text


def tiring(element, body):
    """It is wrong on one message in twenty, and on all that come after the 25th of a call."""
    is_wrong = Random(element).random() < 0.05 or element in elements_in(body)[25:]
    return ("pin" if topic(element) != "pin" else "refund") if is_wrong else topic(element)


def test_rows_get_the_largest_call_that_stays_near_one_a_call(searched, tmp_path):
    answer, text, _ = searched(messages(tmp_path / "custom"), reader(tiring))
    fix, baseline = answer["fix"], answer["baseline"]
    assert (fix["chunk_size"], fix["confirmed"], fix["items"], fix["gap"][0]) == (25, True, 650, 0)
    assert fix["accuracy"] == baseline["accuracy"] == pytest.approx(0.95, abs=0.02)
    assert fix["target"] == pytest.approx(baseline["accuracy"] - 0.03, abs=1e-4)
    assert fix["tokens"] < baseline["tokens"] / 4 and "25 rows a call" in text
    assert '<code class="row">{"text": "…"}</code>' in unescape((tmp_path / "reports/index.html").read_text())
    assert solve_file(tmp_path / fix["recipe"], tmp_path / "custom/topics.csv", tmp_path / "out.jsonl", 8) == 0
    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [row["answer"] == row["category"] for row in rows] == [Random(row["text"]).random() >= 0.05 for row in rows]


def test_a_row_with_no_text_is_named_and_gets_no_label(searched, tmp_path):
    answer, _, server = searched(messages(tmp_path / "custom"), reader(tiring))
    (tmp_path / "new.csv").write_text("id,text\n1,Where is my parcel\n2, \n")
    asked = len(server.requests)
    with pytest.raises(UserError, match=r"line 3.*text.*is empty"):
        solve_file(tmp_path / answer["fix"]["recipe"], tmp_path / "new.csv", tmp_path / "out.jsonl", 8)
    assert len(server.requests) == asked


def test_a_target_that_one_row_a_call_misses_is_not_confirmed(searched, tmp_path):
    answer, text, _ = searched(messages(tmp_path / "custom", rows=300), reader(tiring), target=0.99)
    assert answer["fix"] is None and answer["best"]["accuracy"] < 0.99
    assert "even when each is sent alone" in text


def test_rows_that_are_elements_take_no_chunks(tmp_path):
    messages(tmp_path / "custom", rows=3)
    with pytest.raises(UserError, match='"ssq-2" works through a list'):
        Folder(tmp_path, tasks=["custom/topics.yaml"], conditions=["ssq-2"], items=3).load()


def test_intervals_hold_where_whole_calls_go_wrong():
    rng, calls, covered = np.random.default_rng(0), np.repeat(np.arange(20), 40).astype(str), []
    for _ in range(300):
        alone = rng.random(800) < 0.95
        together = alone & (rng.random(800) < np.repeat(rng.beta(4.5, 0.5, 20), 40))
        right, gap = share_in_groups(together, calls), gap_in_groups(together, alone, calls)
        covered.append((right.low <= 0.855 <= right.high, gap.low <= -0.095 <= gap.high))
    assert np.mean(covered, axis=0).min() > 0.9


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda right: right[:2] + right[3:], "missing"),
        (lambda right: [*right, 0], "extra"),
        (lambda right: [*right[1:], 0], "shifted"),
        (lambda right: [0, *right[1:]], "misjudged"),
    ],
)
def test_a_list_that_is_wrong_is_counted_by_position_beside_its_baseline(searched, tmp_path, spoil, kind):
    keys = {"name": "doubles", "data": "d.jsonl", "kind": "list", "prompt": "Double each:\n{{ list }}"}
    rows = [{"input": list(range(n, n + 6)), "truth": list(range(2 * n, 2 * n + 12, 2))} for n in range(1, 21)]
    task = saved(tmp_path / "custom", keys)
    (tmp_path / "custom/d.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def behave(body):
        return f"Result: {spoil([2 * int(line) for line in body['messages'][0]['content'].splitlines()[1:]])}"

    answer, _, _ = searched(task, behave, search=[], conditions=["cot"], items=20)
    assert [(one["kind"], one["share"]) for one in answer["failures"]] == [(kind, 1)]
    assert {key: answer["baseline"][key] for key in ("condition", "accuracy", "tokens")} == {
        "condition": "cot",
        "accuracy": 0,
        "tokens": 60,
    }
