import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice

import pytest

import cotscope
from cotscope import Fold, Solver, UserError
from tests.support.server import error
from tests.support.solvers import erratic, perfect, problem
from tests.support.studies import REPOSITORY, sh


@pytest.fixture
def solver(serve, tmp_path):
    made = []

    def make(behave=perfect, task="count", model=(), delay=0.0, **options):
        server = serve(behave, delay)
        made.append(Solver(task, {"name": "m", "base_url": server.url, **dict(model)}, folder=tmp_path, **options))
        return made[-1], server

    yield make
    for one in made:
        one.close()


def test_a_stream_of_any_length_is_read_as_it_goes(solver):
    (one, server), taken, seen = solver(chunk_size=500, model={"price": {"input": 1e6, "output": 0}}), count(), []
    stream = (letter for letter, _ in zip(islice(cycle("aab"), 3000), taken, strict=False))
    solution = one.solve(stream, start=5, progress=lambda progress: seen.append((*progress, next(taken))))
    assert (solution.answer, solution.states[-2:], len(solution.replies), solution.cost) == (2005, [1672, 2005], 6, 300)
    assert seen[0] == (500, 1, 50, 1000)
    assert one.spent == (len(server.requests), 300)


def test_an_appended_element_buys_one_chunk_even_in_another_solver(solver):
    solver(chunk_size=4)[0].solve("aabbaabbab")
    again, server = solver(chunk_size=4, model={"same_model": True})
    assert (again.solve("aabbaabbaba").answer, len(server.requests)) == (6, 1)


def test_a_chunk_that_never_settles_is_named(solver):
    one, server = solver(lambda body: "Hm." if problem(body)[1] == "2" else perfect(body), chunk_size=2)
    solution = one.solve("aabbab")
    assert (solution.answer, solution.states, len(server.requests)) == (None, [2, None], 5)
    assert solution.failure.startswith("chunk 2 (elements 3 to 4) did not settle")


@pytest.mark.parametrize("shared", [True, False])
def test_eight_threads_are_in_flight_together(solver, tmp_path, shared):
    arrived = asyncio.Barrier(8)

    async def together(body):
        await asyncio.wait_for(arrived.wait(), 20)
        return perfect(body)

    one, server = solver(together)
    model = {"name": "m", "base_url": server.url}
    solve = one.solve if shared else lambda letters: cotscope.solve("count", list(letters), model, folder=tmp_path)
    with ThreadPoolExecutor(8) as threads:
        assert [solution.answer for solution in threads.map(solve, ["a" * n for n in range(1, 9)])] == list(range(1, 9))
    assert len(server.requests) == 8


def test_coroutines_on_several_loops_share_one_limit(solver):
    one, server = solver(delay=0.02, concurrency=3, max_calls=12)

    async def several(letter):
        return await asyncio.gather(*(one.asolve(letter * n) for n in range(1, 7)))

    loops = [threading.Thread(target=asyncio.run, args=[several(letter)]) for letter in "ab"]
    for action in ("start", "join"):
        for thread in loops:
            getattr(thread, action)()
    assert (server.peak, len(server.requests)) == (3, 12)
    with pytest.raises(UserError, match="stopped at max_calls"):
        one.solve("abab")


def test_a_solver_outlives_a_fault_that_passes(solver):
    one, server = solver(lambda _: error(402, "Pay."))
    with pytest.raises(UserError, match="no credit"):
        one.solve("ab")
    server.behave = perfect
    assert one.solve("ab").answer == 1


def test_it_needs_no_step(solver):
    class Unknown(Fold[str, int]):
        name, question, start = "unknown", "Count how often 'a' occurs.", 0

        def step(self, state, element):
            raise NotImplementedError

        def inline(self, given):
            return repr(given)

    assert solver(task=Unknown, chunk_size=2)[0].solve(["a", "b", "a"]).answer == 2


@pytest.mark.parametrize(
    ("options", "given", "words"),
    [
        ({"votes": 0}, "a", "votes: must be"),
        ({"template": "corect"}, "a", 'Did you mean "correct"'),
        ({}, "abc", 'element 3: "c" is not one of'),
        ({}, [], "no elements"),
    ],
)
def test_a_mistake_is_named(solver, options, given, words):
    with pytest.raises(UserError, match=words):
        solver(**options)[0].solve(given)


def test_it_loads_nothing_heavy(serve, tmp_path):
    script = (
        f"import cotscope, sys; model = {{'name': 'm', 'base_url': {serve().url!r}}}\n"
        "print(cotscope.Solver('count', model).solve('aab').answer)\n"
        "print({'prefect', 'dvc', 'pandas', 'matplotlib', 'pyarrow', 'numpy'} & sys.modules.keys())"
    )
    assert sh(tmp_path, sys.executable, "-c", script) == "2\nset()\n"


@pytest.mark.lengthy
@pytest.mark.parametrize("task", ["parity", "reverse", "odds-first", "addition", "custom/balance.py"])
def test_a_recipe_sends_the_very_requests_that_were_measured(serve, folder, task):
    """Only chunks are right, so that they are the fix."""
    whole = task == "addition"
    server = serve(lambda body: perfect(body) if whole or len(problem(body)[2]) < 6 else "Hm.")
    conditions = ["cot+correct", *["ssq-2+correct"] * (not whole)]
    model = {"examples": 2, "extra_body": {"top_p": 0.123456789}}
    study = folder(server.url, model, tasks=[task], conditions=conditions, target=0.5, items=20)
    (study.root / "custom/balance.py").write_text((REPOSITORY / "custom/balance.py").read_text())
    (recipe,) = (study.report().root / "reports/recipes").iterdir()
    loaded, measured = study.load(), list(map(json.dumps, server.requests))
    item = next(loaded.problems(loaded.shards("m")[0])).item
    with Solver.load(recipe, folder=study.root) as one:
        answer = one.solve(item.input).answer
    assert answer == (item.truth._asdict() if "balance" in task else item.truth)
    assert set(map(json.dumps, server.requests[len(measured) :])) < set(measured)
    assert len(server.requests) == len(measured) + 2 - whole


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 4}, "format 4.*Upgrade cotscope"),
        ({"chunk_size": 0}, "damaged at chunk_size"),
        ({"task": {"name": "mine", "from": "code"}}, "Name its file too"),
        ({"task": {"name": "__import__('os')", "from": "built-in"}}, "unknown task"),
        ({"prompts": {"opening": [], "chunk": ["", "__class__"], "last": []}}, "unknown slot"),
    ],
)
def test_a_recipe_that_cannot_be_run_gets_one_message(serve, tmp_path, change, words):
    prompts = {"opening": [], "chunk": ["", "input", ""], "last": ["", "input", ""]}
    recipe = {"format": 1, "model": {"name": "m"}, "task": {"name": "count", "from": "built-in"}, "layout": "flat"}
    recipe |= {"prompts": prompts, "chunk_size": 2, "votes": 1}
    (path := tmp_path / "recipe.json").write_text(json.dumps(recipe))
    assert Solver.load(path, base_url=serve(erratic).url, folder=tmp_path).solve("b").failure is None
    path.write_text(json.dumps(recipe | change))
    with pytest.raises(UserError, match=words):
        Solver.load(path)
