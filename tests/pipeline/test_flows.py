"""The generate stage as a process: killed, interrupted, watched, and on a cluster."""

import json
import os
import signal
import subprocess
import sys
from random import Random

import psutil
import pytest

from tests.support.processes import GENERATE, prefect_has, prepared, start, task_run, wait_for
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


def test_ctrl_c_loses_nothing_and_a_dead_server_little(serve, folder, prefect):
    server = serve(delay=0.2)
    study = prepared(folder, server.url, run={"concurrency": 4}, items=60)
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
    assert len(list(study.root.glob(".cotscope/journal/m/dask-*-1-*.gz"))) > 0
    del limits["max_calls"]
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
