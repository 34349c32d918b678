"""A solver with the application's own client and headers, and with nothing on disk."""

import asyncio
import tempfile

import openai
import pytest

from cotscope import Solver, UserError
from tests.support.applications import WINNER, model, write
from tests.support.server import error

ELSEWHERE = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "api_key_env": "NOT_SET"}


@pytest.fixture
def task(tmp_path):
    (row,) = write(tmp_path / "task", f"{WINNER}carry: notes\n", 1)
    return tmp_path / "task/task.yaml", row


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize("on_a_loop", [False, True])
def test_the_users_client_sends_the_same_requests_as_ours(serve, task, kind, on_a_loop):
    (file, row), ours, theirs = task, serve(model), serve(model)
    with Solver(file, {"name": "m", "base_url": ours.url}, store=False, headers={"X-Team": "a"}) as solver:
        assert solver.solve(row["ballots"]).answer == row["winner"]
    client = kind(base_url=theirs.url, api_key="their-own-key")
    with Solver(file, ELSEWHERE, client=client, store=False, headers={"X-Team": "a"}) as solver:
        solution = asyncio.run(solver.asolve(row["ballots"])) if on_a_loop else solver.solve(row["ballots"])
    assert (solution.answer, theirs.requests) == (row["winner"], ours.requests)
    assert (theirs.keys, len(theirs.requests)) == ({"Bearer their-own-key"}, 4)
    assert {headers["X-Team"] for headers in (*ours.headers, *theirs.headers)} == {"a"}


def test_an_async_client_stays_usable_by_its_owner(serve, task):
    (file, row), server = task, serve(model)

    async def application():
        client = openai.AsyncOpenAI(base_url=server.url, api_key="key")
        own = {"model": "m", "messages": [{"role": "user", "content": "- ada"}]}
        await client.chat.completions.create(**own)
        solution = await Solver(file, ELSEWHERE, client=client, store=False).asolve(row["ballots"])
        await client.with_options(max_retries=0).chat.completions.create(**own)
        return solution

    assert (asyncio.run(application()).answer, len(server.requests)) == (row["winner"], 6)


def test_faults_and_caps_are_handled_as_with_our_own_client(serve, task):
    (file, row), faults = task, [error(429, "slow down"), error(503, "busy")]
    server = serve(lambda body: faults.pop() if faults else model(body))
    client = openai.OpenAI(base_url=server.url, api_key="key")
    solver = Solver(file, ELSEWHERE, client=client, store=False, max_calls=2)
    with solver, pytest.raises(UserError, match="stopped at max_calls"):
        solver.solve(row["ballots"])
    assert (len(server.requests), solver.spent.calls) == (4, 2)
    server.behave = lambda _: error(401, "Incorrect API key provided")
    with pytest.raises(UserError, match="refuses the API key in the client's api_key"):
        Solver(file, ELSEWHERE, client=client, store=False).solve(row["ballots"])


def test_without_a_store_nothing_is_written(serve, tmp_path, monkeypatch):
    server = serve(lambda _: "x" * 300_000 + " {Result: 1}")
    monkeypatch.chdir(tmp_path)
    # A temporary file could not be made there.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    priced = {"name": "m", "base_url": server.url, "price": {"input": 1, "output": 1}}
    with Solver("count", priced, store=False, max_cost=1, max_total_calls=50) as solver:
        assert len(solver.solve("ab" * 30).replies) == 6
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("options", [{"client": "sk-1"}, {"headers": {"a": "b\r\nc: d"}}, {"headers": ["a"]}])
def test_a_wrong_client_or_header_is_refused(options):
    with pytest.raises(UserError, match=f"{next(iter(options))}: must"):
        Solver("count", ELSEWHERE, store=False, **options)
