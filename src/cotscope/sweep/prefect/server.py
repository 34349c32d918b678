"""Find or start the Prefect server of a run. Prefect reads its settings when it is imported, so this comes first."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from typing import NoReturn
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from cotscope.errors import UserError, note
from cotscope.files import Layout
from cotscope.models.gate import Gate
from cotscope.params.urls import is_loopback
from cotscope.sweep.live.command import COMMAND

PORT = "COTSCOPE_PREFECT_PORT"
"""The variable in which a cotscope command tells its stages the port of the one server that they share."""
_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # With more, a run whose server has gone would take minutes to end.
    "PREFECT_CLIENT_MAX_RETRIES": "2",
    # The terminal has the progress bar and one message; logs go to the UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
}
HOME = "prefect"
# A server of the user's own has gone once it has missed this many looks in a row, one a second.
_MOST_MISSED = 10


class PrefectServer:
    """The server in PREFECT_API_URL, or else a temporary one, which is started at once.

    A login profile is never used, since that could send a user's text to a cloud unasked.
    """

    def __init__(self, layout: Layout) -> None:
        self._home, self._log = layout.private / HOME, layout.private / "prefect.log"
        self._process: subprocess.Popen[bytes] | None = None
        os.environ.update(prefect_settings(layout))
        self.is_temporary = not os.environ.get("PREFECT_API_URL")
        self._port = int(os.environ.get(PORT) or free_port())
        self._address = os.environ.get("PREFECT_API_URL") or f"http://127.0.0.1:{self._port}/api"
        os.environ["PREFECT_API_URL"] = self._address
        if not answers(self._address):
            if not self.is_temporary:
                raise UserError(
                    f"no Prefect server answers at PREFECT_API_URL, {self._address}. Start it, or unset that."
                )
            note("Starting Prefect, which takes 10 to 20 seconds.")
            self._start()

    async def serve(self, flow: Callable[[], Awaitable[object]], gate: Gate) -> None:
        """Run a flow once the server is up. If the server goes for good, that ends the stage."""
        # Prefect would print a traceback for each line of its log that it cannot send.
        logging.raiseExceptions = False
        keeping = asyncio.create_task(self._keep_up(gate))
        try:
            await self.until_up(gate)
            gate.check()
            await flow()
        except UserError:
            raise
        except Exception as error:
            await _end_the_stage(f"Prefect failed: {error!r}.", gate)
        finally:
            keeping.cancel()

    async def until_up(self, gate: Gate) -> None:
        """Wait until it answers, or the run has stopped."""
        while gate.reason is None and not await asyncio.to_thread(answers, self._address):
            await asyncio.sleep(0.1)

    async def _keep_up(self, gate: Gate) -> None:
        if self.is_temporary:
            await self._until_gone()
            self._start()
        await self._until_gone()
        where = f" Its log is {self._log}." if self.is_temporary else ""
        await _end_the_stage(f"Prefect's server has gone.{where}", gate)

    async def _until_gone(self) -> None:
        """A process that we started is asked itself, since it answers nothing while it starts."""
        missed, most = 0, 1 if self.is_temporary else _MOST_MISSED
        while missed < most:
            await asyncio.sleep(1)
            is_there = (
                self._process.poll() is None if self._process else await asyncio.to_thread(answers, self._address)
            )
            missed = 0 if is_there else missed + 1

    def _start(self) -> None:
        owner = os.environ.get(COMMAND, str(os.getpid()))
        command = [sys.executable, "-m", "cotscope.sweep.prefect.temporary", str(self._port), owner, str(self._home)]
        with self._log.open("wb") as log:
            # In a process group of its own, so that it outlasts a Ctrl-C and records how the run ended.
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0)


async def _end_the_stage(cause: str, gate: Gate) -> NoReturn:
    """Wait until the calls in flight are stored, and exit at once. Prefect would try for minutes to report the end."""
    gate.stop(error := UserError(f"{cause} Every reply is stored; run again to go on."))
    while gate.active:
        await asyncio.sleep(0.1)
    note(f"error: {error}")
    os._exit(error.status)


def prefect_settings(layout: Layout) -> dict[str, str]:
    """Whatever the user has set stands. Each study has a Prefect database of its own, so that none is migrated."""
    settings = _SETTINGS | {"PREFECT_HOME": str(layout.private / HOME)}
    direct = ["localhost", "127.0.0.1", "::1"]
    address = os.environ.get("PREFECT_API_URL", "")
    if is_loopback(address):
        direct.append(str(urlsplit(address).hostname))
    theirs = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    unproxied = "*" if theirs == "*" else ",".join(filter(None, [theirs, *direct]))
    proxies = dict.fromkeys(("no_proxy", "NO_PROXY"), unproxied)
    return {name: os.environ.get(name, value) for name, value in settings.items()} | proxies


def answers(address: str) -> bool:
    """Whether a Prefect server is there. One that is only slow, as beside a local model, still is."""
    try:
        with urlopen(f"{address.rstrip('/')}/health", timeout=5):
            return True
    except HTTPError as error:
        return error.code in (401, 403)
    except (OSError, ValueError) as error:
        return isinstance(error, TimeoutError)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
