"""Prompts as applications have them, from a task file to a shipped fix."""

import json
import re
from functools import partial

import pandas as pd
import pytest
from ruamel.yaml import YAML

from cotscope import Solver, UserError
from cotscope.analysis.horizons import chains_of
from cotscope.analysis.scores import read_scores
from cotscope.commands.score import score_replies
from cotscope.commands.solve import solve_file
from cotscope.kinds.loading import load_task
from tests.support.applications import ERRORS, LIMIT, PROPOSAL, RATING, STOCK, WINNER, model, write
from tests.support.studies import read_csv, sh


def study_of(folder, server, task, rows, **experiment):
    settings = {"tasks": ["custom/task.yaml"], "lengths": None, "items": None, "conditions": None, "target": 0.8}
    study = folder(server.url, **settings | experiment)
    write(study.root / "custom", task, rows)
    return study


def answer_of(root):
    (answer,) = json.loads((root / "reports/answers.json").read_text())
    return answer


def shipped(recipe, task, folder):
    """New rows, each with the answer that `cotscope solve` gives it."""
    write(folder, task, 10, seed=1)
    assert solve_file(recipe, folder / "rows.jsonl", folder / "out.jsonl", 8) == 0
    return list(map(json.loads, (folder / "out.jsonl").read_text().splitlines()))


@pytest.mark.parametrize(
    ("task", "truth", "memory"),
    [(RATING, "mean", "carry"), (WINNER, "winner", "notes"), (STOCK, "closing", "state")],
    ids=["a mean", "a tool call", "a schema"],
)
def test_a_task_file_leads_to_a_fix_that_solves_new_rows(serve, folder, tmp_path, task, truth, memory):
    study = study_of(folder, serve(model), task, 60, search=["fix"]).report()
    answer = answer_of(study.root)
    fix, recipe = answer["fix"], study.root / answer["fix"]["recipe"]
    assert (fix["confirmed"], fix["memory"], answer["best"], 5 <= fix["chunk_size"] <= LIMIT) == (
        True,
        memory,
        None,
        True,
    )
    assert json.loads(recipe.read_text())["format"] == 2
    rows = shipped(recipe, task, tmp_path / "new")
    assert [row["answer"] for row in rows] == [
        pytest.approx(row[truth], abs=0.01) if truth == "mean" else row[truth] for row in rows
    ]


@pytest.mark.lengthy
def test_forty_rows_give_the_best_recipe_and_the_rows_that_would_confirm_it(serve, tmp_path):
    server = serve(model)
    write(tmp_path, ERRORS, 40)
    options = ["--model", "m", "--base-url", server.url, "--max-tokens", 300, "--proposer", "big"]
    said = sh(tmp_path, "cotscope", "diagnose", "study", "--task", "task.yaml", *options)
    answer = answer_of(tmp_path / "study")
    best = answer["best"]
    assert (answer["fix"], best["confirmed"], best["meets_target"], best["accuracy"]) == (None, False, False, 1)
    # 0.9 ** 53 < 0.004, and a quarter of the rows is for choosing.
    assert (best["rows_needed"], best["low"] < 0.9) == (71, True)
    assert "None is confirmed. The best so far" in " ".join(said.split())
    assert {(body["model"], body["max_tokens"]) for body in server.requests} == {("m", 300), ("big", 8192)}
    assert all(
        row["answer"] == row["most"] for row in shipped(tmp_path / "study" / best["recipe"], ERRORS, tmp_path / "n")
    )


def test_a_proposed_carry_wins_where_notes_fail_and_can_be_pasted(serve, folder, tmp_path):
    server = serve(partial(model, keeps_notes=False))
    study = study_of(folder, server, WINNER, 60, search=["fix"], proposer="m").report()
    fix = answer_of(study.root)["fix"]
    assert (fix["memory"], fix["carry"]) == ("carry", PROPOSAL | {"answer": {"json": "state"}})
    assert all(row["answer"] == row["winner"] for row in shipped(study.root / fix["recipe"], WINNER, tmp_path / "new"))
    text = (study.root / "reports/answers.txt").read_text()
    assert "hand on a record of tally" in " ".join(text.split())
    pasted = text.replace("\t", "").partition("task's file:\n")[2].partition("\nNotes")[0]
    assert YAML(typ="safe").load(pasted) == {"carry": fix["carry"]}


def test_the_controls_name_a_cause_under_a_carry_and_the_whole_prompt_is_the_baseline(serve, folder):
    server = serve(model)
    conditions = ["cot", "history-3", "filler-3", "ssq-3", "foreign-3"]
    study = study_of(folder, server, RATING, 40, conditions=conditions).report()
    items, answer = study.items(), answer_of(study.root)
    assert items.groupby("condition")["calls"].max().to_dict() == dict.fromkeys(conditions, 4) | {"cot": 1}
    assert (answer["causes"][0]["cause"], answer["fix"]["memory"], answer["fix"]["chunk_size"]) == (
        "chunk_size",
        "carry",
        9,
    )
    assert items["length"].between(2000, 3000).all()
    firsts = {body["messages"][0]["content"].split("\n")[0] for body in server.requests}
    assert {"Reviews of 007:", "Reviews of {{ list }} kettle:", "Reviews of 1.50:"} <= firsts


def test_a_carry_whose_format_matches_no_reply_stops_after_a_few_calls(serve, folder):
    server = serve(model)
    study = study_of(folder, server, RATING.replace("json: state", "json: totals"), 30, conditions=["cot", "ssq-3"])
    with pytest.raises(UserError, match=r'holds a JSON object with "totals".*Change `carry.answer`'):
        study.generate()
    assert len(server.requests) <= 30 + 8


@pytest.mark.parametrize(("said", "outcome"), [(3.01, "correct"), (2.99, "correct"), (3.011, "wrong")])
def test_a_tolerance_is_exact_at_its_edge(serve, folder, said, outcome):
    study = study_of(folder, serve(lambda _: f'{{"mean": {said}}}'), RATING, 1, conditions=["cot"])
    (study.root / "custom/rows.jsonl").write_text('{"reviews": ["3"], "mean": 3, "product name": "x", "words": 1}')
    assert [row[3] for row in study.outcomes()] == [outcome]


def test_answers_within_the_tolerance_vote_together(serve, folder):
    means = iter([9, 9, 3.001, 3.002, 2.999])
    study = study_of(folder, serve(lambda _: f'{{"mean": {next(means)}}}'), RATING, 1, conditions=["vote-5"])
    (study.root / "custom/rows.jsonl").write_text('{"reviews": ["3"], "mean": 3, "product name": "x", "words": 1}')
    assert [row[3] for row in study.outcomes()] == ["correct"]


@pytest.mark.parametrize(
    ("task", "old", "new", "message"),
    [
        (RATING, "fields: [Product Name], ", "", r"prompt: unknown placeholder .*list it under `columns.fields`"),
        (RATING, "[Product Name]", "[Product Name, mean]", r"columns.fields: .*holds the truth"),
        (RATING, "[Product Name]", "[Product Name, state]", r"columns.fields: .*Rename that column"),
        (RATING, "[Product Name]", "[Product Name, shop]", r'has no "shop"'),
        (RATING, "far: {{ state }}", "far:", r"carry: prompt: must hold \{\{ state"),
        (RATING, "Totals: {{ state }}", "{{ state }} {{ list }}", r'carry: finish: unknown placeholder "list"'),
        (RATING, "  start: {sum: 0, count: 0}\n", "", r"carry: start: is missing"),
        (RATING, "tolerance: 0.01", "tolerance: -1", r"tolerance: must be greater than or equal to 0"),
        (ERRORS, "kind: text", "kind: text\ntolerance: 1", r"tolerance: applies to numbers"),
        (ERRORS, "kind: text", "kind: text\ncarry: note", r"carry: must be `notes`"),
        (WINNER, "tool: report", "tool: repot", r'answer.tool: unknown tool "repot". Did you mean "report"'),
        (WINNER, ", json: who", "", r"answer.tool: needs `json`"),
        (WINNER, "tool_choice: required", "model: other", r'request: "model" is set by cotscope'),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_in_a_task_file_is_refused_with_its_key(tmp_path, task, old, new, message):
    assert old in task
    write(tmp_path, task.replace(old, new), 2)
    with pytest.raises(UserError, match=message):
        load_task(tmp_path / "task.yaml")


def test_fields_that_are_missing_or_unknown_are_refused_before_any_call(tmp_path):
    write(tmp_path, RATING, 2)
    solver = Solver(tmp_path / "task.yaml", {"name": "m", "base_url": "http://127.0.0.1:9/v1"}, store=False)
    for fields, message in ((None, 'has no "product_name"'), ({"product": "x"}, 'Did you mean "product_name"')):
        with pytest.raises(UserError, match=message):
            solver.solve(["- 3 stars"], fields=fields)


@pytest.mark.lengthy
def test_score_reads_tool_calls_and_tells_rows_apart_by_their_fields(tmp_path):
    (tmp_path / "task.yaml").write_text(WINNER.replace("truth: winner", "truth: winner, fields: seat"))
    rows = [{"ballots": ["x"], "seat": seat, "winner": winner} for seat, winner in (("north", "ada"), ("south", "bo"))]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    calls = [{"function": {"name": "report", "arguments": '{"who": "ada"}'}}]
    log = [{"input": ["x"], "seat": row["seat"], "response": None, "tool_calls": calls} for row in rows]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))
    score_replies(tmp_path / "log.jsonl", tmp_path / "out", [tmp_path / "task.yaml"])
    assert [(row["n"], row["correct"], row["wrong"]) for row in read_csv(tmp_path / "out/cells.csv")] == [
        ("2", "1", "1")
    ]


PLACES = """\
name: places
data: rows.jsonl
columns: {input: moves, truth: end, start: shed, states: after}
kind: text
prompt: "It is in the {{ start }}.\\n{{ list }}\\nWhere is it now?"
answer: {json: place}
"""


def with_places(folder, server, conditions):
    study = folder(server.url, tasks=["custom/task.yaml"], lengths=None, items=None, conditions=conditions)
    (study.root / "custom/task.yaml").write_text(PLACES)
    rows = [
        {"moves": [f"rain {n}", "wind", "to barn", "hail"], "after": ["shed", "shed", "barn", "barn"], "end": "barn"}
        for n in range(3)
    ]
    (study.root / "custom/rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return study


def test_steps_that_are_bare_records_are_read(serve, folder):
    server = serve(
        lambda _: "\n".join(json.dumps({"place": place}) for place in ("shed", "shed", "shed", "shed", "shed"))
    )
    assert set(with_places(folder, server, ["cot"]).score().items()["first_wrong_step"]) == {3}


@pytest.mark.lengthy
def test_score_takes_new_rows_under_the_task_files_own_columns(tmp_path):
    write(tmp_path, RATING, 2)
    rows = write(tmp_path, RATING, 3, seed=1, name="new.jsonl")
    log = [
        row | {"response": json.dumps({"mean": row["mean"] + error})}
        for row, error in zip(rows, (0, 0.005, 1), strict=True)
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))
    score_replies(tmp_path / "log.jsonl", tmp_path / "out", [tmp_path / "task.yaml"])
    items = pd.read_parquet(tmp_path / "out/items.parquet").sort_values("source")
    assert (list(items["outcome"]), list(items["length"])) == (
        ["correct", "correct", "wrong"],
        [row["words"] for row in rows],
    )


@pytest.mark.lengthy
def test_todays_accuracy_on_the_rows_of_a_search_for_the_horizon_names_no_length(serve, folder):
    study = study_of(folder, serve(model), STOCK, 20, search=["horizon"]).report()
    today = answer_of(study.root)["baseline"]
    assert (today["condition"], today["items"], today["length"]) == ("cot", 20, 0)
    text = " ".join((study.root / "reports/answers.txt").read_text().split())
    assert re.search(r"One chain of thought is \d+% right \(\d+ to \d+\) on 20 items\.", text)


@pytest.mark.lengthy
def test_todays_length_is_in_the_unit_of_the_length_column(serve, folder):
    study = study_of(folder, serve(model), RATING, 8, conditions=["cot"]).report()
    rows = map(json.loads, (study.root / "custom/rows.jsonl").read_text().splitlines())
    assert answer_of(study.root)["baseline"]["length"] == max(row["words"] for row in rows)


def test_a_row_that_both_a_search_and_a_condition_ran_is_one_chain(serve, folder):
    study = study_of(folder, serve(model), STOCK, 20, search=["horizon"], conditions=["cot"]).score()
    (single,) = chains_of(read_scores(study.root / "data/scores"), "m", "stock")
    assert len(single.chains) == 20
