import asyncio
import sys

import pydantic
import pytest

import cotscope
from tests.support.solvers import problem
from tests.support.studies import sh


def test_run_works_inside_a_running_loop_and_buys_once(serve, tmp_path):
    server = serve()
    model = cotscope.Model(name="scripted", base_url=server.url)

    async def notebook():
        return cotscope.run("cycle", ["cot", "ssq-2"], model, lengths=[4, 6], items=3, folder=tmp_path)

    frame = asyncio.run(notebook())
    assert frame.groupby(["length", "condition"]).size().tolist() == [3, 3, 3, 3]
    assert set(frame["outcome"]) == {"correct"}
    assert asyncio.run(notebook()).equals(frame)
    assert len(server.requests) == 18


def test_solve_needs_no_truth(serve, tmp_path):
    server = serve(lambda body: f"{{Result: {int(problem(body)[1]) + 10}}}")
    solution = cotscope.solve(
        "count", list("ababa"), {"name": "m", "base_url": server.url}, chunk_size=2, folder=tmp_path
    )
    assert (solution.answer, solution.states, solution.failure) == (30, [10, 20, 30], None)


def test_a_broken_chain_gives_no_answer(serve, tmp_path):
    model = {"name": "m", "base_url": serve(lambda _: "{Result: 7}").url}
    solution = cotscope.solve("cycle", [1, 1], model, chunk_size=1, folder=tmp_path)
    assert (solution.answer, solution.failure) == (None, "wrong")


def test_a_limit_raises_and_a_mistake_is_named(serve, tmp_path):
    model = {"name": "m", "base_url": serve().url}
    with pytest.raises(cotscope.UserError, match=r"^model stopped at max_calls"):
        cotscope.run("count", "cot", model, lengths=4, folder=tmp_path, max_calls=3)
    with pytest.raises(cotscope.UserError, match="must be a list"):
        cotscope.run("count", "cot", model, inputs=["a", "b"], folder=tmp_path)
    with pytest.raises(cotscope.UserError, match=r"inputs\[1\]"):
        cotscope.run("count", "cot", model, inputs=[["a"], ["z"]], folder=tmp_path)


@pytest.mark.lengthy
def test_a_studys_scores_load_without_dvc_or_prefect(serve, folder):
    script = "import cotscope, sys; print(len(cotscope.load_scores()), {'dvc', 'prefect'} & sys.modules.keys())"
    assert sh(folder(serve().url).score().root, sys.executable, "-c", script) == "10 set()\n"


def test_a_files_name_is_left_as_it_is_in_a_message(tmp_path):
    with pytest.raises(cotscope.UserError, match=r"^notebooks/stock\.py: there is no such file"):
        cotscope.run("notebooks/stock.py", "cot", {"name": "m"}, folder=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        ({"items": 0}, "items: must be"),
        ({"lengths": 1}, 'conditions: "ssq-2" needs lengths'),
        ({"max_cots": 1}, 'unknown key "max_cots"'),
        ({"concurrency": 0}, "concurrency: must be"),
        ({"seed": "x"}, "seed: must be"),
        ({"model": {"name": "m", "max_tokens": 0}}, "model.max_tokens: must be"),
    ],
)
def test_a_mistake_is_named_by_its_argument(tmp_path, arguments, start):
    with pytest.raises(cotscope.UserError) as caught:
        cotscope.run("count", "ssq-2", **{"model": {"name": "m"}, "folder": tmp_path} | arguments)
    assert str(caught.value).startswith(start)


def test_a_bad_model_raises_our_error_and_pydantics():
    with pytest.raises(cotscope.UserError, match=r"^model\.max_tokens: must be") as caught:
        cotscope.Model(name="m", max_tokens=0)
    assert isinstance(caught.value, pydantic.ValidationError)
    assert [fault["loc"] for fault in caught.value.errors()] == [("max_tokens",)]
