"""The cap that holds where none is named, and what else a bill can hold."""

import asyncio
import json
from contextvars import ContextVar

import openai
import pandas as pd
import pytest
from aiohttp import web

import cotscope
from cotscope import Model, Solver, UserError
from cotscope.analysis.scores import read_scores
from cotscope.commands.diagnose_params import DiagnoseOptions, params_for
from cotscope.commands.init import init_study
from cotscope.files import Layout
from cotscope.models import bodies
from cotscope.models.spending import default_cap
from cotscope.study import load_study
from cotscope.tasks import built_in
from tests.support.server import completion
from tests.support.solvers import perfect

PRICE = {"input": 1, "output": 1}


@pytest.mark.parametrize(
    ("model", "cap"),
    [
        ({"base_url": "http://localhost:8000/v1", "price": PRICE}, {"max_total_cost": 10}),
        ({"base_url": "https://a.example/v1", "price": PRICE, "max_tokens": None}, {"max_total_cost": 10}),
        ({"base_url": "https://a.example/v1"}, {"max_total_calls": 20_000}),
        ({"base_url": "http://localhost:8000/v1"}, {}),
        ({"engine": "openvino", "name": "a/b"}, {}),
    ],
)
def test_the_default_never_refuses_a_model(model, cap):
    assert default_cap(Model(**{"name": "m"} | model), total=True) == cap


def test_a_study_that_names_no_cap_stops_at_ten_dollars(serve, folder, capsys):
    server = serve()
    study = folder(server.url, {"price": {"input": 0, "output": 50_000}, "max_tokens": 10}, items=30)
    with pytest.raises(UserError, match=r"stopped at run\.max_total_cost"):
        study.generate()
    assert (len(server.requests), "will not spend more than $10" in capsys.readouterr().err) == (20, True)
    study.params["run"]["max_total_cost"] = None
    assert len(study.outcomes()) == 30


@pytest.mark.parametrize(("asked", "written"), [(None, 10), (3, 3), (float("inf"), None)])
def test_diagnose_writes_its_cap_into_the_study(tmp_path, asked, written):
    options = DiagnoseOptions("count", "m", "https://a.example/v1", None, None, None, asked, None, "1/1", False)
    assert params_for(options, built_in("count"), Layout(tmp_path))["run"]["max_total_cost"] == written


@pytest.mark.lengthy
def test_init_writes_it_too(tmp_path):
    init_study(tmp_path / "study", "diagnose", "gpt-4o", None, None)
    assert load_study(tmp_path / "study").params.run.max_total_cost == 10


def test_a_cap_holds_where_images_are_billed(serve, tmp_path):
    """An image costs $0.15, and a question has four."""

    def billed(body):
        return completion("{Result: 1}", usage=(50 + 1500 * str(body).count("'image_url',"), 5))

    server, image = serve(billed, delay=0.02), {"type": "image_url", "image_url": {"url": "https://a.example/1.png"}}
    chats = [
        [{"role": "user", "content": [image] * 4}, {"role": "assistant", "content": f"Seen {n}."}] for n in range(40)
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(json.dumps({"chat": one, "q": "?", "a": 1}) for one in chats))
    task = tmp_path / "t.yaml"
    task.write_text("name: t\ndata: rows.jsonl\ncolumns: {messages: chat, question: q, truth: a}\nkind: int")
    model = {"name": "m", "base_url": server.url, "price": {"input": 100, "output": 0}}
    with pytest.raises(UserError, match="max_cost"):
        cotscope.run(task, "whole", model, folder=tmp_path, max_cost=5)
    assert 3 < len(server.requests) * 0.605 <= 5


def test_a_reply_in_a_dearer_tier_is_priced_as_billed(serve, folder):
    server = serve(lambda body: completion(perfect(body)) | {"service_tier": "priority"})
    study = folder(server.url, {"price": {"input": 1000, "output": 0}}, items=1).score()
    assert pd.read_parquet(study.root / "data/replies/m")["cost"].tolist() == [pytest.approx(2.5 * 0.05)]
    (cell,) = read_scores(study.root / "data/scores").experiments[0].cells
    assert cell.facts.cost == pytest.approx(2.5 * 0.05)


def without_end(piece, pause):
    async def respond(request):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        while True:
            await response.write(piece)
            await asyncio.sleep(pause)

    return [web.post("/endless/chat/completions", respond)]


@pytest.mark.parametrize("kind", [None, openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize(("piece", "pause", "words"), [(b" ", 0.02, "within 0.3 s"), (b" " * 50_000, 0, "of over")])
def test_a_response_has_a_deadline_and_a_size_limit(serve, monkeypatch, kind, piece, pause, words):
    monkeypatch.setattr(bodies, "MAX_RESPONSE_BYTES", 100_000)
    url = serve(routes=without_end(piece, pause)).url.replace("/v1", "/endless")
    options = {"client": kind(base_url=url, api_key="key", timeout=0.3)} if kind else {"timeout": 0.3}
    solver = Solver("count", {"name": "m", "base_url": url}, store=False, patience=0.1, **options)
    with solver, pytest.raises(UserError, match=words):
        solver.solve("ab")


def test_the_users_client_sees_the_callers_context_variables(serve):
    trace, seen = ContextVar("trace", default=None), []
    hooks = openai.DefaultHttpxClient(event_hooks={"request": [lambda _: seen.append(trace.get())]})
    client = openai.OpenAI(base_url=serve().url, api_key="key", http_client=hooks)
    with Solver("count", {"name": "m"}, client=client, store=False) as solver:
        trace.set("mine")
        solver.solve("ab")
    assert seen == ["mine"]
