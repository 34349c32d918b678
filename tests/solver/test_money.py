"""Caps and stops of a solver, under forks, several processes and Ctrl-C."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest

from cotscope import Solver, UserError
from tests.support.processes import start, wait_for
from tests.support.recipes import write_recipe
from tests.support.server import completion
from tests.support.solvers import perfect
from tests.support.studies import sh

# Each reply costs $0.01, and one at the token limit would cost $0.02.
PRICED = {"price": {"input": 0, "output": 1000}, "max_tokens": 20}
SPENDERS = """
import os, sys
from cotscope import Solver, UserError

url, cap, how = sys.argv[1:]
model = {"name": "m", "base_url": url} | %r
make = lambda: Solver("count", model, chunk_size=2, store=how != "no store", **{cap: 0.3})
solver = None if how == "apart" else make()
if solver:
    solver.solve("ab")
for number in range(1, 5):
    if not os.fork():
        try:
            (solver or make()).solve("a" * 100, start=1000 * number)
        except UserError as error:
            print(error)
        sys.exit()
for _ in range(4):
    os.wait()
"""
SOLVE = ["cotscope", "solve", "recipe.json", "rows.jsonl", "--out", "out.jsonl"]


@pytest.mark.parametrize(
    ("cap", "how"), [("max_total_cost", "apart"), ("max_cost", "forked"), ("max_cost", "no store")]
)
def test_four_processes_keep_one_cap_and_nearly_use_it(serve, tmp_path, cap, how):
    server = serve(delay=0.02)
    said = sh(tmp_path, sys.executable, "-c", SPENDERS % PRICED, server.url, cap, how)
    assert said.count(f"stopped at {cap}") == 4
    assert 28 <= len(server.requests) <= 30
    assert "Traceback" not in said


def test_a_total_cap_counts_what_a_solver_without_one_bought(serve, tmp_path):
    server = serve()
    for limits, letters in (({"max_total_calls": 5}, "a"), ({}, "bbb")):
        with Solver("count", {"name": "m", "base_url": server.url}, chunk_size=1, folder=tmp_path, **limits) as one:
            one.solve(letters)
    last = Solver("count", {"name": "m", "base_url": server.url}, chunk_size=1, folder=tmp_path, max_total_calls=5)
    with last, pytest.raises(UserError, match="after 5 calls"):
        last.solve("aaaa", start=9)
    assert len(server.requests) == 5


def test_a_later_solver_keeps_the_cap_of_a_server_that_bills_above_the_price(serve, tmp_path):
    usage = {"prompt_tokens": 50, "completion_tokens": 10, "cost": 0.1}
    server = serve(lambda body: completion(perfect(body)) | {"usage": usage}, delay=0.05)
    for sizes in (range(1, 9), range(9, 41)):
        model = {"name": "m", "base_url": server.url} | PRICED
        with (
            Solver("count", model, chunk_size=99, folder=tmp_path, max_total_cost=1.5) as one,
            ThreadPoolExecutor(32) as pool,
        ):
            wait([pool.submit(one.solve, "a" * size) for size in sizes])
        # As a power cut may leave it.
        (tmp_path / ".cotscope/solver/tallies/total.json").write_text("")
    assert 13 <= len(server.requests) <= 15


def test_a_folder_that_cannot_be_used_is_refused_before_any_call(serve, tmp_path):
    server = serve()
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="folder must be a path"):
        Solver("count", {"name": "m", "base_url": server.url}, folder=None)
    with pytest.raises(UserError, match="file cannot be written to"):
        Solver("count", {"name": "m", "base_url": server.url}, folder=tmp_path / "file").solve("ab")
    said = sh(to_solve(tmp_path, server).root, *SOLVE[:-1], "file/out.jsonl", fails=True)
    assert ("--out: file cannot be written to" in said, server.requests) == (True, [])


@pytest.mark.parametrize(
    ("model", "warns"), [({"extra_body": {"seed": 1}}, 1), ({"sample_temperature": 0}, 1), ({}, 0)]
)
def test_votes_among_copies_are_pointed_out(serve, tmp_path, capsys, model, warns):
    with Solver("count", {"name": "m", "base_url": serve().url} | model, votes=3, folder=tmp_path) as one:
        one.solve("ab")
    assert capsys.readouterr().err.count("votes mend nothing") == warns


def test_a_chunk_size_that_cannot_apply_is_pointed_out(tmp_path, capsys):
    Solver("multiplication", {"name": "m"}, folder=tmp_path).close()
    assert not capsys.readouterr().err
    Solver("multiplication", {"name": "m"}, chunk_size=2, folder=tmp_path).close()
    assert "chunk_size is ignored" in capsys.readouterr().err


def to_solve(folder, server, rows=40, model=None):
    write_recipe(folder, server.url, model)
    lines = (json.dumps({"input": list("abab"), "start": 10 * row}) for row in range(rows))
    (folder / "rows.jsonl").write_text("\n".join(lines))
    return SimpleNamespace(root=folder)


def test_the_same_command_twice_at_once_buys_once(serve, tmp_path):
    server = serve(delay=0.4)
    study = to_solve(tmp_path, server)
    with start(study, SOLVE) as first, start(study, SOLVE) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert len(server.requests) == 80


def test_where_no_reply_holds_an_answer_few_are_bought(serve, tmp_path):
    server = serve(lambda _: "Hm.")
    with start(to_solve(tmp_path, server), SOLVE) as process:
        assert (process.wait(), "no reply had a result that could be read" in process.stdout.read()) == (3, True)
    assert len(server.requests) == 5 * 4
    assert (tmp_path / "out.jsonl").read_text().count("not asked") == 35
    server.behave = perfect
    assert "40 of 40 rows" in sh(tmp_path, *SOLVE)


def test_ctrl_c_is_one_line_and_loses_no_reply(serve, tmp_path):
    server = serve(delay=0.4)
    with start(to_solve(tmp_path, server), SOLVE) as process:
        wait_for(server, 20, process)
        os.kill(process.pid, signal.SIGINT)
        assert (process.wait(), len(process.stdout.read().strip().splitlines())) == (130, 1)
    sh(tmp_path, *SOLVE)
    assert len(server.requests) == 80
