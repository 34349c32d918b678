"""No call waits for Prefect, and nothing that happens to Prefect costs more than the monitoring."""

import asyncio
import json
import os
import signal
import sqlite3
import time

import psutil
import pytest
from aiohttp import web

from cotscope.sweep import generate
from tests.support.processes import living_in, prepared, start, wait_for
from tests.support.server import free_port
from tests.support.solvers import perfect

pytestmark = pytest.mark.lengthy


def rows_in_prefect(study, query):
    try:
        with sqlite3.connect(f"file:{study.root}/.cotscope/prefect/prefect.db?mode=ro", uri=True) as database:
            return database.execute(query).fetchall()
    except sqlite3.OperationalError:
        return []


def warnings_in(text):
    return [line for line in text.splitlines() if line.startswith("warning:")]


def test_every_call_is_made_while_the_flow_hangs_and_its_failure_is_one_line(serve, folder, tmp_path, capsys):
    server, done = serve(), tmp_path / "done"
    server.behave = lambda body: (len(server.requests) == 600 and done.touch()) or perfect(body)
    os.environ["PREFECT_API_URL"] = serve(routes=[web.get("/v1/health", healthy)]).url

    async def hanging(job):
        while not done.exists():
            await asyncio.sleep(0.05)
        raise RuntimeError("Timed out while starting")

    generate(folder(server.url, items=600, run={"concurrency": 2}).load(), "m", hanging)
    (warning,) = warnings_in(capsys.readouterr().err)
    assert "not shown in Prefect" in warning
    assert "Timed out while starting" in warning


async def healthy(_):
    return web.json_response(True)


def test_a_dead_prefect_address_costs_one_line(serve, folder):
    study = prepared(folder, serve().url)
    said = study.sh("python", "-m", "stages.generate", "m", PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api")
    (warning,) = warnings_in(said)
    assert "no Prefect server answers" in warning
    assert "bought 10 calls" in said


def test_ctrl_c_at_a_terminal_ends_everything_with_one_message(serve, folder):
    """First while the temporary server builds its database, then while it serves. The second run must find it sound."""
    server = serve(delay=0.3)
    study = folder(server.url, run={"concurrency": 2}, items=5000).track()
    for query in ("SELECT name FROM sqlite_master", "SELECT name FROM task_run"):
        with start(study, ["cotscope", "run"]) as process:
            wait_for(server, len(server.requests) + 1, process)
            while not rows_in_prefect(study, query):
                assert process.poll() is None
                time.sleep(0.05)
            assert any("uvicorn" in one.cmdline() for one in psutil.Process(process.pid).children(recursive=True))
            os.killpg(process.pid, signal.SIGINT)
            said = process.communicate(timeout=60)[0]
        assert process.returncode
        assert [line for line in said.splitlines() if "error" in line.lower() or "warning" in line.lower()] == [
            "error: interrupted. Every reply is stored; run again to go on."
        ]
        assert living_in(study.root) == []
        assert json.loads(study.sh("cotscope", "plan", "--json"))["total"]["stored"] == len(server.requests)
    assert rows_in_prefect(study, "SELECT name, state_type FROM flow_run") == [("m", "FAILED")]
