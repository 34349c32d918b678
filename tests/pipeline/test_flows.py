"""The generate stage as a process: killed, interrupted, watched, and on a cluster."""

import json
import os
import signal
import subprocess
import sys
import time
from random import Random

import psutil
import pytest

from cotscope.sweep.prefect.server import answers
from tests.support.browsers import chromium
from tests.support.processes import GENERATE, post, prefect_has, prepared, start, task_run, wait_for
from tests.support.server import error, free_port
from tests.support.solvers import erratic, growing
from tests.support.studies import environment

pytestmark = pytest.mark.lengthy
DESIGN = {"tasks": ["count", "parity"], "conditions": ["cot", "ssq-3"], "items": 50}


@pytest.mark.parametrize("kills", [3, pytest.param(10, marks=pytest.mark.slow)])
def test_kills_lose_only_the_calls_in_flight(serve, folder, prefect, kills):
    clean, server, rng = serve(erratic), serve(erratic, delay=0.02), Random(0)
    expected = folder(clean.url, name="clean", **DESIGN).report().tables()
    study = prepared(folder, server.url, run={"concurrency": 4}, **DESIGN)
    for _ in range(kills):
        with start(study, ["dvc", "repro"]) as process:
            wait_for(server, len(server.requests) + rng.randint(1, 30), process)
            os.killpg(process.pid, signal.SIGKILL)
    study.sh("dvc", "repro")
    assert study.tables() == expected
    assert len(server.requests) <= len(clean.requests) + kills * 4


def test_a_second_sweep_shows_what_was_stored_as_cached_and_a_third_starts_no_flow(serve, folder, prefect):
    study = prepared(folder, serve().url, lengths=[31], conditions=["cot", "ssq-2"])
    study.sh(*GENERATE)
    study.experiment["conditions"].append("ssq-3")
    study.sh(*GENERATE)
    assert task_run(prefect[0], "m count L=31 ssq-3 items 0-9")["tags"] == ["ssq-3"]
    runs = [(run["tags"], run["state_name"]) for run in prefect_has(prefect[0], "task_runs") if "L=31" in run["name"]]
    assert sorted(runs) == [
        *[([name], state) for name in ("cot", "ssq-2") for state in ("Cached", "Completed")],
        (["ssq-3"], "Completed"),
    ]
    assert "nothing to ask" in study.sh(*GENERATE, PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api")


def test_an_outage_is_a_retry_and_the_run_ends_well(serve, folder, prefect):
    server = serve(delay=0.1)
    study = prepared(folder, server.url, run={"concurrency": 4}, lengths=[32], items=60)
    hurried = "import cotscope.models.health as h; h.RETRY_SECONDS = 1; import stages.generate as g; g.main()"
    with start(study, ["python", "-c", hurried, "m"]) as process:
        wait_for(server, 20, process)
        server.stop()
        time.sleep(4)
        revived = serve(port=server.port)
        assert process.wait() == 0, process.stdout.read()
    run = task_run(prefect[0], "m count L=32 cot items 0-59")
    assert (run["state_name"], run["run_count"] > 1) == ("Completed", True)
    assert len(server.requests) + len(revived.requests) <= 60 + 4


def test_cancelling_the_flow_run_stops_the_buying(serve, folder, prefect):
    server = serve(delay=0.2)
    study = prepared(folder, server.url, run={"concurrency": 2}, items=500)
    study.params["models"] = {"cancelled": study.model}
    with start(study.save(), [*GENERATE[:-1], "cancelled"]) as process:
        wait_for(server, 4, process)
        (run,) = [run for run in prefect_has(prefect[0], "flow_runs") if run["name"] == "cancelled"]
        post(prefect[0], f"flow_runs/{run['id']}/set_state", {"state": {"type": "CANCELLING"}})
        assert "cancelled in Prefect. Every reply is stored" in process.communicate()[0]
    assert json.loads(study.sh("cotscope", "plan", "--json"))["total"]["stored"] == len(server.requests) < 50
    assert [run["state_type"] for run in prefect_has(prefect[0], "flow_runs") if run["name"] == "cancelled"] == [
        "CANCELLED"
    ]


def test_ctrl_c_loses_nothing_and_a_dead_server_little(serve, folder, prefect):
    server = serve(delay=0.2)
    study = prepared(folder, server.url, run={"concurrency": 4, "patience": 2}, items=60)
    with start(study) as process:
        wait_for(server, 10, process)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate()[0]
    assert process.returncode
    assert "interrupted. Every reply is stored" in said
    assert "Traceback" not in said
    assert json.loads(study.sh("cotscope", "plan", "--json"))["total"]["stored"] == len(server.requests) < 60
    with start(study) as process:
        wait_for(server, 40, process)
        server.stop()
        assert "nothing takes a connection" in process.communicate()[0]
    revived = serve(port=server.port)
    study.generate()
    assert len(server.requests) + len(revived.requests) <= 60 + 4


def test_prefect_shows_why_a_shard_failed_and_never_the_key(serve, folder, prefect):
    secret, (address, home) = "sk-verysecret-0123456789", prefect

    def echoing(body):
        if len(server.requests) == 3:
            return error(500, f"Oops, with {secret}.")
        return f"{secret} {erratic(body)}" if len(server.requests) < 8 else error(401, f"Bad key {secret}.")

    server = serve(echoing)
    study = prepared(folder, server.url, {"api_key_env": "KEY"}, {"concurrency": 1}, lengths=[17])
    said = study.sh("dvc", "repro", fails=True, KEY=secret, HTTP_PROXY=(proxy := serve()).url.removesuffix("/v1"))
    assert (proxy.requests, "warning" in said) == ([], False)
    assert said.count("refuses the API key in KEY") == 1
    assert server.keys == {f"Bearer {secret}"}
    assert "refuses the API key in KEY" in task_run(address, "m count L=17 cot items 0-9")["state"]["message"]
    tables = [json.loads(one["data"]) for one in prefect_has(address, "artifacts") if one["key"] == "m-cells"]
    (row,) = (row for table in tables for row in table if row["length"] == "17")
    assert (row["calls"], row["tokens"], row["correct"] + row["wrong"]) == (6, 360, 6)
    files = [path for root in (study.root, home) for path in root.rglob("*") if path.is_file()]
    assert secret not in said
    assert not [path for path in files if secret.encode() in path.read_bytes()]


@pytest.fixture
def cluster(tmp_path):
    address, quiet = f"tcp://127.0.0.1:{free_port()}", {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    dask = [sys.executable, "-m", "dask"]
    commands = [[*dask, "scheduler", "--host", "127.0.0.1", "--port", address.rpartition(":")[2], "--no-dashboard"]]
    commands += [
        [*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
    ] * 2
    variables = environment(DO_NOT_TRACK="1", PREFECT_HOME=str(tmp_path / "worker-home"))
    processes = [psutil.Popen(command, cwd=tmp_path, env=variables, **quiet) for command in commands]
    waiting = f"from distributed import Client; Client({address!r}, timeout=120).wait_for_workers(2, timeout=120)"
    try:
        subprocess.run([sys.executable, "-c", waiting], check=True)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()


def test_a_cluster_keeps_the_limits_and_survives_a_killed_worker(serve, folder, prefect, cluster):
    (address, workers), clean, server = cluster, serve(erratic), serve(erratic, delay=0.02)
    expected = folder(clean.url, name="local", **DESIGN).report().tables()
    limits = {"dask": address, "concurrency": 6, "max_calls": 101, "requests_per_minute": 3000}
    study = prepared(folder, server.url, run=limits, **DESIGN)
    assert "stopped at run.max_calls after 101 calls" in study.sh(*GENERATE, fails=True)
    assert len(server.requests) == 101
    assert server.times[-1] - server.times[0] >= 95 / 50
    assert len(list(study.root.glob(".cotscope/journal/m/dask-*.gz"))) > 1
    del limits["max_calls"]
    with start(study.save()) as process:
        wait_for(server, 110, process)
        process.kill()
    time.sleep(1.5)
    assert len(server.requests) < 140
    with start(study.save()) as process:
        wait_for(server, 180, process)
        workers[0].kill()
        assert process.wait() == 0, process.stdout.read()
    assert server.peak <= 6
    assert len(server.requests) <= len(clean.requests) + 3
    assert study.report().tables() == expected

    search = {
        "lengths": [20],
        "target": 0.6,
        "search": ["horizon", "fix"],
        "conditions": None,
        "budget": {"max_calls": 90},
    }
    server.behave, server.delay, asked = growing, 0, len(server.requests)
    local = folder(serve(growing).url, name="local search", **search).report()
    study.params |= {"experiments": local.params["experiments"], "run": {"dask": address}}
    study.sh("dvc", "repro")
    assert study.tables()["reports/answers.json"] == local.tables()["reports/answers.json"]
    assert len(server.requests) - asked <= 90


@pytest.mark.slow
def test_the_ui_shows_cached_shards_and_a_retry_and_cancels_a_run(serve, folder, program, tmp_path):
    """The picture in docs/guides/monitoring.md is the one that this test takes."""
    server, address = serve(delay=0.3), f"http://127.0.0.1:{(port := free_port())}"
    study = prepared(folder, server.url, run={"concurrency": 2}, lengths=[40], conditions=["cot", "ssq-2"], items=20)
    study.sh(*GENERATE)
    assert len(server.requests) == 60
    study.experiment["conditions"].append("ssq-4")
    with start(study.save()) as process:
        wait_for(server, 80, process)
        server.stop()
        time.sleep(60)
        server = serve(delay=0.3, port=server.port)
        assert process.wait() == 0, process.stdout.read()
    study.experiment["items"] = 250
    study.sh("python", "-m", "stages.datasets")
    with start(study, ["cotscope", "ui", "--port", str(port)]) as ui, start(study) as process:
        try:
            wait_for(server, len(server.requests) + 1, process)
            while not answers(f"{address}/api"):
                time.sleep(0.2)
            running, retried, _ = prefect_has(f"{address}/api", "flow_runs")
            with chromium(program) as browser:
                page = browser.new_page(viewport={"width": 1280, "height": 1000})
                page.goto(f"{address}/runs/flow-run/{retried['id']}")
                page.get_by_role("button", name="Dismiss").click()
                page.get_by_text("Retry 1/").wait_for()
                time.sleep(3)
                page.screenshot(path=tmp_path / "prefect-ui.png")
                assert page.get_by_text("Finished in state Cached").count() == 2
                page.goto(f"{address}/runs/flow-run/{running['id']}")
                time.sleep(3)
                page.screenshot(path=tmp_path / "running.png")
                page.get_by_role("button", name="Cancel").first.click(timeout=5000)
                page.get_by_role("button", name="Confirm").click()
            assert "cancelled in Prefect" in process.communicate(timeout=30)[0]
            assert task_run(f"{address}/api", "m count L=40 ssq-4 items 0-19")["run_count"] == 2
        finally:
            ui.kill()
            process.kill()
