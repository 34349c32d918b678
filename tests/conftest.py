import gc
import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from cotscope.files import Layout
from cotscope.sweep.prefect.server import answers, prefect_settings
from tests.support.server import Server, free_port
from tests.support.startup import sitecustomize
from tests.support.studies import GIT_IDENTITY, REPOSITORY, Folder, sh

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")])
)
WORKER = os.environ.get("PYTEST_XDIST_WORKER")
if WORKER:
    os.environ["OMP_NUM_THREADS"] = "1"
PREFECT_SERVERS = []
# A shell starts its background jobs deaf to Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _own_environment():
    """No test sees the user's keys or servers, nor what an earlier test set."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("PREFECT_", "OPENAI_", "DVC_")):
            del os.environ[name]
    os.environ.update(GIT_IDENTITY, DVC_NO_ANALYTICS="1")
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True)
def _own_core(request):
    """llama.cpp takes every core that it may, and crawls when one is busy. Beside other workers it gets just one."""
    if not (WORKER and request.node.get_closest_marker("live") and hasattr(os, "sched_setaffinity")):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[int(WORKER.removeprefix("gw")) % len(cores)]])
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def serve():
    servers = []

    def start(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    # Collecting all that earlier tests have imported stops client and server for longer than a short time-out.
    gc.freeze()
    yield start
    gc.unfreeze()
    for server in servers:
        server.stop()


@pytest.fixture
def folder(tmp_path):
    return lambda *arguments, name="study", **options: Folder(tmp_path / name, *arguments, **options)


@pytest.fixture
def clone(tmp_path):
    """The tracked files as they are now, in a repository of their own."""
    for name in filter(None, sh(REPOSITORY, "git", "ls-files", "-z").split("\0")):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / "clone" / name)
    for command in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", "Clone"]):
        sh(tmp_path / "clone", "git", *command)
    return tmp_path / "clone"


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """One real server for all tests, since a temporary one takes each run many seconds. Gives its address and home."""
    root, port = tmp_path_factory.mktemp("prefect"), free_port()
    address = f"http://127.0.0.1:{port}/api"
    variables = os.environ | prefect_settings(Layout(root)) | {"PREFECT_HOME": str(root), "PREFECT_API_URL": address}
    command = [sys.executable, "-m", "prefect", "server", "start", "--port", str(port), "--no-ui"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not answers(address):
            assert process.poll() is None
            time.sleep(0.3)
        PREFECT_SERVERS.append(psutil.Process(process.pid))
        yield address, root
        PREFECT_SERVERS.pop().kill()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """An idle Prefect server takes a tenth of a core, so it rests during the tests that do not use it."""
    for server in PREFECT_SERVERS:
        if "prefect_server" in item.fixturenames:
            server.resume()
        else:
            server.suspend()


@pytest.fixture
def prefect(prefect_server):
    os.environ["PREFECT_API_URL"] = prefect_server[0]
    return prefect_server


@pytest.fixture(scope="session")
def program():
    """A program that is no Python package. CI must have it; elsewhere its tests are skipped without it."""

    def find(*names):
        if path := next(filter(None, map(shutil.which, names)), None):
            return path
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on the PATH")

    return find


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is in the quick tier unless it is marked otherwise, or needs Prefect or another program."""
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if not (marks & {"lengthy", "live", "slow"} or {"prefect_server", "program", "torch"} & set(item.fixturenames)):
            item.add_marker("quick")
    # Files of quick tests come last, so that no worker waits long for the other at the end.
    slower = {item.path for item in items if not item.get_closest_marker("quick")}
    items.sort(key=lambda item: item.path not in slower)


@pytest.fixture(scope="session")
def torch():
    return extra("inside", "torch")


@pytest.fixture(scope="session")
def openvino():
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    return extra("openvino", "openvino_genai")


def extra(name, module):
    """CI must have every extra; elsewhere the tests of one are skipped without it."""
    if os.environ.get("CI"):
        return importlib.import_module(module)
    return pytest.importorskip(module, reason=f"the {name} extra is not installed")
