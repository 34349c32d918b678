"""What the benchmarks share: servers, scratch studies, and timed processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple
from urllib.request import urlopen

REPOSITORY = Path(__file__).parents[1]
CONCURRENCY = 64


class Measured(NamedTuple):
    seconds: float
    megabytes: float


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def fetch(url: str) -> Any:
    with urlopen(url) as response:
        return json.load(response)


@contextmanager
def running(command: Sequence[object], ready: str) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                try:
                    fetch(ready)
                    break
                except OSError:
                    time.sleep(0.1)
            yield
        finally:
            process.kill()


@contextmanager
def scripted_server(size: int = 0, latency: float = 0, wrong_values: int = 0) -> Iterator[str]:
    address = f"http://127.0.0.1:{(port := free_port())}"
    with running([sys.executable, "-m", "benchmarks.server", port, size, latency, wrong_values], f"{address}/totals"):
        yield address


@contextmanager
def scratch_study(model: dict[str, Any], **experiment: Any) -> Iterator[Path]:
    with TemporaryDirectory() as name:
        params = {
            "seed": 0,
            "models": {"m": model},
            "experiments": {"e": experiment},
            "run": {"concurrency": CONCURRENCY},
        }
        (Path(name) / "params.yaml").write_text(json.dumps(params))
        for folder in ("stages", "flows"):
            shutil.copytree(REPOSITORY / folder, Path(name) / folder)
        yield Path(name)


def stage(study: Path, name: str) -> Measured:
    """The real stage, as DVC runs it. With no PREFECT_API_URL set, generate starts a temporary Prefect server."""
    return measure([sys.executable, "-m", f"stages.{name}", *(["m"] if name == "generate" else [])], study)


def measure(command: Sequence[object], folder: Path, **variables: str) -> Measured:
    """Memory is the peak of the largest single process."""
    began = time.monotonic()
    with TemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=os.environ | variables, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])
    return Measured(time.monotonic() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
