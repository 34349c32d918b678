"""Prefect's settings, server and database for a study. They must be chosen before Prefect is imported."""

import os
import shutil
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from filelock import FileLock

from cotscope.core.urls import is_loopback
from cotscope.errors import UserError
from cotscope.files import Layout, write_text

_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # The terminal has the progress bar and one message; logs go to the UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}
UI_ADDRESS = "ui-address"
_HOME, _UNFINISHED = "prefect", "unfinished"


def prefect_settings(layout: Layout) -> dict[str, str]:
    """Whatever the user has set stands. Each study has a Prefect database of its own, so that none is migrated."""
    settings = _SETTINGS | {"PREFECT_HOME": str(layout.private / _HOME)}
    direct = ["localhost", "127.0.0.1", "::1"]
    address = os.environ.get("PREFECT_API_URL", "")
    if is_loopback(address):
        direct.append(str(urlsplit(address).hostname))
    theirs = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    unproxied = "*" if theirs == "*" else ",".join(filter(None, [theirs, *direct]))
    proxies = dict.fromkeys(("no_proxy", "NO_PROXY"), unproxied)
    return {name: os.environ.get(name, value) for name, value in settings.items()} | proxies


def server_named(layout: Layout) -> bool:
    return bool(os.environ.get("PREFECT_API_URL")) or (layout.private / UI_ADDRESS).exists()


def choose_server(layout: Layout) -> bool:
    """Use the server in PREFECT_API_URL, else that of a running `cotscope ui`. False where there is neither."""
    os.environ.update(prefect_settings(layout))
    noted = layout.private / UI_ADDRESS
    address = os.environ.get("PREFECT_API_URL")
    if address:
        if not answers(address):
            raise UserError(f"no Prefect server answers at PREFECT_API_URL, {address}")
    elif noted.exists() and answers(served := noted.read_text(encoding="utf-8")):
        os.environ["PREFECT_API_URL"] = served
    return bool(os.environ.get("PREFECT_API_URL"))


def building_database(layout: Layout) -> ExitStack:
    """Close this once the server is up. A short sweep ends the server while it may be creating its tables."""
    home, done = layout.private / _HOME, ExitStack()
    done.enter_context(FileLock(home.with_suffix(".lock")))
    mark = home / _UNFINISHED
    if mark.exists():
        shutil.rmtree(home)
    if not home.exists():
        write_text(mark, "")
        done.callback(mark.unlink)
    return done


def answers(address: str) -> bool:
    try:
        with urlopen(f"{address.rstrip('/')}/health", timeout=5):
            return True
    except HTTPError as error:
        return error.code in (401, 403)
    except (OSError, ValueError):
        return False
