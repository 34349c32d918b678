"""One request that keeps failing."""

import asyncio
import os
import shutil
import time

import pytest
from tenacity import wait_fixed

import cotscope
from cotscope import UserError
from tests.support.server import completion, error
from tests.support.solvers import erratic, problem
from tests.support.studies import tables_in


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("cotscope.models.client._BACKOFF", wait_fixed(0.02))


def failing_on(study, *indices, fault=lambda: error(500, "Internal error.")):
    """A server's behaviour: it fails on the whole input of these items."""
    loaded = study.load()
    inputs = [one.item.input for shard in loaded.shards("m") for one in loaded.problems(shard)]
    hopeless = [inputs[index] for index in indices]
    return lambda body: fault() if problem(body)[2] in hopeless else erratic(body)


@pytest.mark.lengthy
def test_one_hopeless_request_among_1800(serve, folder):
    server = serve()
    study = folder(server.url, lengths=[40], items=1800)
    server.behave = failing_on(study, 700)
    with pytest.raises(UserError, match=r"count-L40-s0-700 under cot: .*500 Internal error.*run\.skip_failing"):
        study.generate()
    assert len(server.requests) == 1799 + 8
    study.params["run"]["skip_failing"] = True
    items = study.score().items()
    assert len(server.requests) == 1799 + 8 + 8
    assert (len(items), "count-L40-s0-700" in set(items["item_id"])) == (1799, False)
    server.behave = erratic
    assert len(study.score().items()) == 1800


@pytest.mark.lengthy
def test_every_table_counts_it_apart_and_a_clone_gives_the_same_bytes(serve, folder):
    server = serve()
    conditions = ["cot", "history-2", "filler-2", "ssq-2", "ssq-4"]
    study = folder(server.url, run={"skip_failing": True}, lengths=[40], conditions=conditions, report="sui")
    server.behave = failing_on(study, 3)
    tables = study.report().tables()
    assert [(row["n"], row["skipped"]) for row in study.rows()] == [("9", "1"), *[("10", "0")] * 4]
    assert [(row["condition"], row["item_id"]) for row in study.rows("skipped")] == [("cot", "count-L40-s0-3")]
    gaps = sorted((row["against"], row["skipped"]) for row in study.rows("gaps"))
    assert gaps == [*[("cot", "1")] * 4, ("history-2", "0")]
    for name, text in tables.items():
        if name.startswith("reports/e/") and "quoted" not in name and "skipped" not in name:
            assert b"skipped" in text, name
    asked = len(server.requests)
    for gone in (".cotscope", "reports", "data/scores"):
        shutil.rmtree(study.root / gone)
    os.environ["COTSCOPE_OFFLINE"] = "1"
    assert (study.report().tables(), len(server.requests)) == (tables, asked)


@pytest.mark.lengthy
def test_cotscope_run_tries_a_skipped_request_again_though_dvc_sees_no_change(serve, folder):
    server = serve()
    study = folder(server.url, run={"skip_failing": True}, lengths=[40]).track()
    server.behave = failing_on(study, 3, fault=lambda: error(400, "Odd prompt."))
    assert "count-L40-s0-3 under cot" in study.sh("cotscope", "run")
    assert b"skipped" in tables_in(study.root)["reports/e/cells.csv"]
    server.behave = erratic
    study.sh("cotscope", "run")
    assert (study.rows()[0]["n"], len(server.requests)) == ("10", 11)
    assert not (study.root / "reports/e/skipped.csv").exists()
    study.params["run"] = {"max_cots": 1}
    assert 'Did you mean "max_cost"?' in study.sh("cotscope", "run", fails=True)


async def never():
    await asyncio.sleep(1)


@pytest.mark.parametrize("index", [0, 19])
@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize(
    "fault", [lambda: error(500), lambda: error(400, "Odd prompt."), lambda: completion("", "abort"), never]
)
@pytest.mark.lengthy
def test_any_lasting_fault_of_one_request_is_skipped_wherever_it_stands(serve, folder, fault, concurrency, index):
    server = serve()
    run = {"skip_failing": True, "concurrency": concurrency, "patience": 0.4, "timeout": 0.25 if fault is never else 9}
    study = folder(server.url, run=run, lengths=[40], items=20)
    server.behave = failing_on(study, index, fault=fault)
    assert sorted(study.score().items()["item_index"]) == [one for one in range(20) if one != index]


@pytest.mark.parametrize("fault", [lambda: error(500), lambda: error(400, "Unknown field.")])
@pytest.mark.parametrize("good", [0, 20])
def test_a_server_that_fails_everything_is_not_skipped(serve, folder, fault, good):
    server = serve(lambda body: erratic(body) if len(server.requests) <= good else fault())
    study = folder(server.url, run={"skip_failing": True, "patience": 0.5, "concurrency": 4}, lengths=[40], items=60)
    with pytest.raises(UserError, match=r"no call has succeeded|refuses the request"):
        study.generate()


def test_an_outage_that_passes_skips_nothing(serve, folder):
    def behave(body):
        return error(503) if len(server.requests) > 20 and time.monotonic() < server.times[20] + 0.8 else erratic(body)

    server = serve(behave)
    assert len(folder(server.url, run={"skip_failing": True}, lengths=[40], items=50).outcomes()) == 50


@pytest.mark.lengthy
@pytest.mark.parametrize("report", ["sui", "scot", None])
def test_a_cell_or_an_experiment_with_nothing_left(serve, folder, report):
    server = serve()
    study = folder(server.url, run={"skip_failing": True}, lengths=[40, 41], items=1, report=report)
    study.experiment["conditions"] = ["cot", "ssq-2"]
    study.params["experiments"]["empty"] = study.experiment | {"lengths": [40], "conditions": ["cot"]}
    server.behave = failing_on(study, 0, fault=lambda: error(400, "Odd prompt."))
    study.report()
    assert [(row["n"], row["skipped"]) for row in study.rows()] == [("1", "0")] * 3 + [("0", "1")]
    assert [(row["n"], row["skipped"]) for row in study.rows(experiment="empty")] == [("0", "1")]


def test_in_a_notebook(serve, tmp_path):
    model = {
        "name": "m",
        "base_url": serve(lambda body: error(500) if len(problem(body)[2]) == 1 else erratic(body)).url,
    }
    inputs = [["a"], ["a", "b"], ["b", "b"]]
    with pytest.raises(UserError, match="or set skip_failing to true"):
        cotscope.run("count", "cot", model, inputs=inputs, folder=tmp_path)
    assert len(cotscope.run("count", "cot", model, inputs=inputs, folder=tmp_path, skip_failing=True)) == 2
