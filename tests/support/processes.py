"""Stages as processes, and what Prefect saw of them."""

import json
import subprocess
import time
from urllib.request import Request, urlopen

import psutil

from tests.support.studies import environment

GENERATE = ["python", "-m", "stages.generate", "m"]


def prepared(folder, *arguments, **options):
    study = folder(*arguments, **options).track()
    study.sh("python", "-m", "stages.datasets")
    return study


def start(study, command=GENERATE):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    return subprocess.Popen(command, cwd=study.root, env=environment(), **options)


def wait_for(server, requests, process):
    while len(server.requests) < requests:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.002)


def post(address, path, body):
    request = Request(f"{address}/{path}", json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)


def prefect_has(address, what):
    """The latest 200."""
    order = {"task_runs": "EXPECTED_START_TIME_DESC", "flow_runs": "START_TIME_DESC", "artifacts": "CREATED_DESC"}
    return post(address, f"{what}/filter", {"sort": order[what]})


def task_run(address, name):
    """Prefect records a task's states some time after they happen."""
    for _ in range(150):
        runs = [run for run in prefect_has(address, "task_runs") if run["name"] == name]
        if runs and runs[0]["state_type"] in ("COMPLETED", "FAILED"):
            return runs[0]
        time.sleep(0.2)
    raise AssertionError(f"no task run {name} has ended: {runs}")


def living_in(folder):
    """The processes that work in this folder, once those that were killed have had a moment to go."""
    found = [one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] == str(folder)]
    return [one for one in psutil.wait_procs(found, timeout=2)[1] if one.status() != psutil.STATUS_ZOMBIE]
