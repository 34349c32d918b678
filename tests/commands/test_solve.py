"""What `cotscope solve` spends and writes when no option is set."""

import json

import pytest

from cotscope import UserError
from cotscope.commands.solve import solve_file
from tests.solver.test_money import to_solve
from tests.support.server import completion, error
from tests.support.solvers import perfect
from tests.support.studies import sh

# Each reply costs $0.50.
DEAR = {"price": {"input": 0, "output": 50_000}, "max_tokens": 10}


def solve(folder, out="out.jsonl", **options):
    return solve_file(folder / "recipe.json", folder / "rows.jsonl", folder / out, 8, **options)


def test_it_states_a_cap_of_ten_dollars_and_keeps_it_until_that_is_lifted(serve, tmp_path, capsys):
    to_solve(tmp_path, server := serve(), model=DEAR)
    with pytest.raises(UserError, match=r"max.cost"):
        solve(tmp_path)
    assert (len(server.requests), "will not spend more than $10" in capsys.readouterr().err) == (20, True)
    assert (solve(tmp_path, max_cost=float("inf")), len(server.requests)) == (0, 80)


def test_the_cap_holds_without_a_token_limit_too(serve, tmp_path):
    server = serve(lambda body: completion(perfect(body), usage=(10, 4000)))
    to_solve(tmp_path, server, model={"price": {"input": 0, "output": 75}, "max_tokens": None})
    with pytest.raises(UserError, match=r"max.cost"):
        solve(tmp_path)
    assert 7 < len(server.requests) * 0.3 <= 10


def test_where_every_reply_is_cut_off_it_stops_early_and_names_the_limit(serve, tmp_path, capsys):
    to_solve(tmp_path, server := serve(lambda _: completion("1. a", "length")), rows=200)
    assert (solve(tmp_path), len(server.requests)) == (3, 5 * 4)
    assert "max_tokens: 4096" in capsys.readouterr().err


def test_a_setting_that_the_server_refuses_is_told_as_an_edit_to_the_recipe(serve, tmp_path):
    to_solve(tmp_path, serve(lambda _: error(400, "Unsupported parameter: 'temperature'")), rows=2)
    with pytest.raises(UserError, match=r"recipe\.json: model: .* Write `temperature: null`"):
        solve(tmp_path)


def test_rows_that_are_too_long_for_the_recipe_fail_unasked_until_that_is_lifted(serve, tmp_path):
    to_solve(tmp_path, server := serve(), rows=2)
    recipe = json.loads((tmp_path / "recipe.json").read_text())
    measured = {"chunk_size": 1, "measured": {"length": 2, "high": 0.6}}
    (tmp_path / "recipe.json").write_text(json.dumps(recipe | measured))
    assert (solve(tmp_path), len(server.requests)) == (3, 0)
    assert (tmp_path / "out.jsonl").read_text().count("--any-length") == 2
    said = sh(tmp_path, "cotscope", "solve", "recipe.json", "rows.jsonl", "--out", "out.jsonl", "--any-length")
    assert "2 of 2 rows have an answer" in said


def test_it_replaces_only_what_it_wrote_itself(serve, tmp_path):
    to_solve(tmp_path, server := serve(), rows=2)
    (labelled := tmp_path / "labelled.jsonl").write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        solve(tmp_path, labelled.name)
    assert (labelled.read_text(), server.requests) == ("mine", [])
    assert (solve(tmp_path), solve(tmp_path)) == (0, 0)
    (out := tmp_path / "out.jsonl").write_text(out.read_text() + "a line of mine\n")
    with pytest.raises(UserError, match="--overwrite"):
        solve(tmp_path)
    assert (solve(tmp_path, overwrite=True), out.read_text().count("\n")) == (0, 2)


def test_every_column_is_kept(serve, tmp_path):
    to_solve(tmp_path, serve(perfect))
    (tmp_path / "rows.jsonl").write_text("input,answer,answer_given,,Failure\n[a],x,y,z,w\n")
    (tmp_path / "rows.csv").write_text((tmp_path / "rows.jsonl").read_text())
    solve_file(tmp_path / "recipe.json", tmp_path / "rows.csv", tmp_path / "out.jsonl", 8)
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {
        "input": "[a]",
        "answer_given_given": "x",
        "answer_given": "y",
        "column_4": "z",
        "Failure_given": "w",
        "answer": 1,
        "failure": None,
    }


def test_its_stored_replies_are_not_staged_by_git(serve, tmp_path):
    to_solve(tmp_path, serve(), rows=2)
    sh(tmp_path, "git", "init", "--quiet")
    solve(tmp_path)
    assert list((tmp_path / ".cotscope").rglob("*.gz"))
    assert sh(tmp_path, "git", "add", "--all", "--dry-run").split("\n")[:-1] == [
        f"add '{name}'" for name in ("out.jsonl", "recipe.json", "rows.jsonl")
    ]
