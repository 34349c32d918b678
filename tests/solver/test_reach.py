"""How long an input a loaded recipe takes."""

import json

import pytest

from cotscope import Solver
from tests.support.recipes import write_recipe
from tests.support.studies import REPOSITORY


def test_an_input_fails_unasked_where_most_answers_would_be_wrong(serve, tmp_path):
    # 0.9 to the power of 6.5 is just over a half, and to the power of 6.6 just under.
    recipe = write_recipe(tmp_path, (server := serve()).url, measured={"length": 10, "high": 0.9})
    with Solver.load(recipe, store=False) as solver:
        for too_long in ("a" * 66, iter(lambda: "a", None)):
            solution = solver.solve(too_long)
            assert (solution.answer, "over 65 elements" in solution.failure, server.requests) == (None, True, [])
        assert solver.solve("a" * 65).answer == 65
    with Solver.load(recipe, store=False, any_length=True) as solver:
        assert solver.solve("a" * 66).answer == 66


def test_a_poor_recipe_still_takes_inputs_like_those_measured(serve, tmp_path):
    recipe = write_recipe(tmp_path, serve().url, measured={"length": 10, "high": 0.2})
    with Solver.load(recipe, store=False) as solver:
        assert [solver.solve("a" * length).answer for length in (15, 16)] == [15, None]


@pytest.mark.parametrize(("length", "warnings"), [(15, 0), (200, 1)])
def test_one_that_never_failed_has_no_limit_and_says_once_what_is_not_known(serve, tmp_path, capsys, length, warnings):
    recipe = write_recipe(tmp_path, serve().url, measured={"length": 10, "high": 1})
    with Solver.load(recipe, store=False) as solver:
        assert [solver.solve("a" * length).answer for _ in range(2)] == [length, length]
    assert capsys.readouterr().err.count("accuracy there is not known") == warnings


@pytest.mark.parametrize("chunk_size", [20, 40])
def test_the_long_ledger_that_the_real_model_got_wrong_is_refused(serve, tmp_path, chunk_size):
    row = json.loads((REPOSITORY / "data/solved/smollm3-3b-ledger.jsonl").read_text("utf-8"))
    recipe = json.loads((REPOSITORY / "reports/recipes/smollm3-3b-ledger.json").read_text("utf-8"))
    recipe |= {"model": {"name": "m", "base_url": (server := serve()).url}, "chunk_size": chunk_size}
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    with Solver.load(tmp_path / "recipe.json", store=False) as solver:
        solution = solver.solve(row["events"], row["opening"])
    assert (solution.answer, "most answers this long are wrong" in solution.failure) == (None, True)
    assert not server.requests
