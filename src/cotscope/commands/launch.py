"""Hand over to DVC or to Prefect's server, in cotscope's own environment."""

import logging
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from cotscope.commands.printed import print_answers
from cotscope.errors import Interrupted, note, printable
from cotscope.files import Layout, check_writable, write_text
from cotscope.scores import StudyFacts
from cotscope.study import Study, load_study
from cotscope.sweep.generate import AFRESH, OFFLINE, RETRY_TOO_LONG
from cotscope.sweep.live.command import COMMAND
from cotscope.sweep.prefect.server import HOME, PORT, free_port, prefect_settings
from cotscope.sweep.prefect.temporary import build_database

# What DVC says after every run, which would stand between the user and the answer.
_HINTS = (
    "To track the changes",
    "To enable auto staging",
    "Use `dvc push`",
    "Updating lock",
    "Generating lock",
    "'%s' is empty",
)


def run_study(
    study: Study,
    offline: bool = False,
    force: bool = False,
    afresh: bool = False,
    retry_too_long: bool = False,
    details: bool = False,
    asked_from: Path | None = None,
) -> int:
    """Run the pipeline and print its answers. Gives the exit status."""
    layout = study.layout
    switches = {OFFLINE: offline, AFRESH: afresh, RETRY_TOO_LONG: retry_too_long}
    environment = {name: "1" for name, on in switches.items() if on}
    environment[COMMAND] = str(os.getpid())
    environment[PORT] = os.environ.get(PORT) or str(free_port())
    environment["PATH"] = os.pathsep.join([str(_python_folder(layout)), os.environ.get("PATH", os.defpath)])
    os.environ.update(environment)
    way_there = Path(os.path.relpath(layout.root, asked_from or Path.cwd()))
    os.chdir(layout.root)
    from dvc.cli import main as dvc
    from dvc.ui import ui

    for handler in logging.getLogger("dvc").handlers:
        handler.addFilter(_is_news)
    vars(ui)["write"] = partial(_write_news, ui.write)
    commands = [["repro", *(["--force"] if force or retry_too_long else [])]]
    again = [f"generate@{slug}" for slug in _models_with_skips(layout) if slug in study.params.models]
    if again and not (offline or force or retry_too_long):
        # To DVC these stages are up to date.
        commands = [["repro", "datasets"], ["repro", "--force", "--single-item", *again], *commands]
    for command in commands:
        status = dvc(command)
        if status:
            return int(status)
    answers = layout.reports / "answers.txt"
    if answers.is_file():
        print()
        print_answers(answers, details, way_there)
        print(
            printable(
                f"The evidence is in {way_there / 'reports/index.html'}{'' if details else ', or add --details'}."
            )
        )
    return 0


def _models_with_skips(layout: Layout) -> list[str]:
    try:
        cells = StudyFacts.model_validate_json((layout.scores / "study.json").read_bytes()).cells
    except (OSError, ValueError):
        return []
    return list(dict.fromkeys(cell.model for cell in cells if cell.skipped))


def _is_news(record: logging.LogRecord) -> bool:
    """A stage that is interrupted says so itself, and DVC's "failed to reproduce" would be a second message."""
    if str(record.msg).lstrip().startswith(_HINTS):
        return False
    cause = record.exc_info and getattr(record.exc_info[1], "__cause__", None)
    return not str(cause).endswith((f"exited with {Interrupted.status}", f"exited with {-signal.SIGINT}"))


def _write_news(write: Callable[..., None], *texts: Any, **options: Any) -> None:
    if not (texts and str(texts[0]).startswith(_HINTS)):
        write(*texts, **options)


def serve_ui(port: int) -> None:
    layout, address = load_study().layout, f"http://127.0.0.1:{port}"
    note(f"The Prefect UI will be at {address}. It shows this study's earlier runs, and any that you start meanwhile.")
    os.environ.update(prefect_settings(layout), PREFECT_API_URL=f"{address}/api")
    check_writable(layout.private)
    build_database(layout.private / HOME)
    _become(layout, ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)])


def _python_folder(layout: Layout) -> Path:
    """Stages call `python`. A system's Python may go by `python3` only."""
    python = Path(sys.executable)
    if os.name == "nt" or python.with_name("python").resolve() == python.resolve():
        return python.parent
    script = layout.private / "bin" / "python"
    write_text(script, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    script.chmod(0o755)
    return script.parent


def _become(layout: Layout, module: list[str]) -> NoReturn:
    os.chdir(layout.root)
    command = [sys.executable, "-m", *module]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)
