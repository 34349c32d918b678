"""Hand over to DVC or to Prefect's server, in cotscope's own environment."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from cotscope.errors import note
from cotscope.files import Layout, write_text
from cotscope.study import load_study
from cotscope.sweep.generate import AFRESH, OFFLINE, RETRY_TOO_LONG
from cotscope.sweep.monitor import UI_ADDRESS, prefect_settings


def repro(offline: bool, force: bool, afresh: bool, retry_too_long: bool) -> None:
    # DVC would only say that params.yaml is corrupted, and would not look at `run` at all.
    layout = load_study().layout
    switches = {OFFLINE: offline, AFRESH: afresh, RETRY_TOO_LONG: retry_too_long}
    environment = {name: "1" for name, on in switches.items() if on}
    environment["PATH"] = os.pathsep.join([str(_python_folder(layout)), os.environ.get("PATH", os.defpath)])
    _become(layout, ["dvc", "repro", *(["--force"] if force or retry_too_long else [])], environment)


def serve_ui(port: int) -> None:
    layout, address = load_study().layout, f"http://127.0.0.1:{port}"
    write_text(layout.private / UI_ADDRESS, f"{address}/api")
    note(f"The Prefect UI will be at {address}. Start the sweep in another terminal once it is up.")
    environment = prefect_settings(layout) | {"PREFECT_API_URL": f"{address}/api"}
    _become(layout, ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)], environment)


def _python_folder(layout: Layout) -> Path:
    """Stages call `python`. A system's Python may go by `python3` only."""
    python = Path(sys.executable)
    if os.name == "nt" or python.with_name("python").resolve() == python.resolve():
        return python.parent
    write_text(script := layout.private / "bin" / "python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    script.chmod(0o755)
    return script.parent


def _become(layout: Layout, module: list[str], environment: dict[str, str]) -> NoReturn:
    os.chdir(layout.root)
    command, environment = [sys.executable, "-m", *module], os.environ | environment
    if os.name == "nt":
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
