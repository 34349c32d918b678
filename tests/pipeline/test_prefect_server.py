"""The temporary Prefect server, and what happens to a run when a server goes."""

import json
import os
import signal
import sqlite3
import time

import psutil
import pytest

from tests.support.processes import GENERATE, living_in, prepared, start, wait_for
from tests.support.server import free_port

pytestmark = pytest.mark.lengthy


def rows_in_prefect(study, query):
    try:
        with sqlite3.connect(f"file:{study.root}/.cotscope/prefect/prefect.db?mode=ro", uri=True) as database:
            return database.execute(query).fetchall()
    except sqlite3.OperationalError:
        return []


def servers_of(study):
    processes = psutil.process_iter(["cwd", "cmdline"])
    return [one for one in processes if one.info["cwd"] == str(study.root) and "temporary" in str(one.info["cmdline"])]


def stored(study):
    return json.loads(study.sh("cotscope", "plan", "--json"))["total"]["stored"]


def errors_in(said):
    return [line for line in said.splitlines() if "error" in line.lower() or "warning" in line.lower()]


def test_a_dead_prefect_address_is_refused_before_any_call(serve, folder):
    study = prepared(folder, (server := serve()).url)
    said = study.sh(*GENERATE, fails=True, PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api")
    assert ("no Prefect server answers" in said, server.requests) == (True, [])


def test_ctrl_c_ends_everything_with_one_message_and_one_server_serves_all_models(serve, folder):
    """First while the server builds its database. The second run must find that sound."""
    server = serve()
    study = folder(server.url).track()
    study.params["models"]["other"] = dict(study.model)
    with start(study.save(), ["cotscope", "run"]) as process:
        while not rows_in_prefect(study, "SELECT name FROM sqlite_master"):
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[0]
    assert errors_in(said) == ["error: interrupted. Every reply is stored; run again to go on."]
    assert (living_in(study.root), server.requests) == ([], [])
    assert study.sh("cotscope", "run").count("Starting Prefect") == 1
    assert living_in(study.root) == []
    assert rows_in_prefect(study, "SELECT name, state_type FROM task_run ORDER BY name") == [
        (f"{model} count L=6 cot items 0-9", "COMPLETED") for model in ("m", "other")
    ]


def test_a_killed_server_is_started_again_once_and_nothing_is_lost(serve, folder):
    server = serve(delay=0.01)
    study = prepared(folder, server.url, run={"concurrency": 1}, lengths=list(range(10, 400)), items=10)
    with start(study) as process:
        wait_for(server, 15, process)
        (first,) = servers_of(study)
        first.kill()
        while not set(servers_of(study)) - {first}:
            time.sleep(0.2)
        wait_for(server, len(server.requests) + 50, process)
        (second,) = servers_of(study)
        second.kill()
        said = process.communicate(timeout=60)[0]
    (error,) = errors_in(said)
    assert "Prefect's server has gone" in error
    assert (stored(study), living_in(study.root)) == (len(server.requests), [])
