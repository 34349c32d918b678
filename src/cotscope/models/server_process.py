"""Start and stop a local engine's server, and say why it ended if it does so by itself."""

import json
import secrets
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cotscope.errors import MODEL, UserError
from cotscope.models.endpoint import Endpoint, Timeout
from cotscope.models.faults import PassingFault
from cotscope.models.responses import Responses
from cotscope.params.model import Model
from cotscope.replies import Reply
from cotscope.store.keys import Request

# SIGILL, and its status on Windows.
_ILLEGAL_INSTRUCTION = (-4, 128 + 4, 0xC000001D)


class ServerProcess:
    """An OpenAI-compatible server on loopback, in a process of its own.

    The `server` module of the model's engine reads the settings as one line of JSON, prints `listening ADDRESS`, and
    ends when its standard input does. `folder` holds its log and whatever it saves. Should it end by itself, the
    message names the `program` and gives the `advice`.
    """

    def __init__(self, model: Model, settings: dict[str, Any], timeout: float, program: str, advice: str) -> None:
        self._module = f"cotscope.models.{model.engine}.server"
        self._program, self._advice = program, advice
        self._scratch = TemporaryDirectory(prefix="cotscope-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self._name = Path(model.name).name
        self._log = self.folder / "server.log"
        secret = secrets.token_hex(16)
        self.address = self._start(settings | {"secret": secret, "folder": str(self.folder)})
        self.endpoint = Endpoint([f"{self.address}/v1"], Responses(model.name), secret, Timeout(timeout))

    async def complete(self, request: Request) -> Reply:
        # Seeded by the key, so that samples differ from each other but not from run to run.
        seeded = request._replace(body={"seed": int(request.key[:7], 16), **request.body})
        try:
            reply = await self.endpoint.complete(seeded)
        except PassingFault:
            if self._process.poll() is not None:
                raise self._ended() from None
            raise
        # A server may name the model by its path on this machine.
        return reply._replace(served_model=self._name)

    async def close(self) -> None:
        await self.endpoint.close()
        self._process.kill()
        self._process.communicate()
        self._scratch.cleanup()

    def _start(self, settings: dict[str, Any]) -> str:
        with self._log.open("wb") as log:
            # In a session of its own, so that Ctrl-C lets the calls in flight finish.
            self._process = subprocess.Popen(
                [sys.executable, "-m", self._module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                bufsize=1,
                start_new_session=True,
            )
        print(json.dumps(settings), file=self._process.stdin, flush=True)
        for line in self._process.stdout or ():
            if line.startswith("listening "):
                return line.split()[1]
        raise self._ended()

    def _ended(self) -> UserError:
        status = self._process.wait()
        cause = cause_of_end(status, self._log.read_text(errors="replace"))
        advice = "Use another machine, or an endpoint." if status in _ILLEGAL_INSTRUCTION else self._advice
        return UserError(f"{self._program} cannot run {self._name} ({cause}). {advice}", at=MODEL)


def cause_of_end(status: int, log: str) -> str:
    """Why a process ended, in a few words, from its exit status and what it printed."""
    if status in (-9, 128 + 9):
        return "it was killed, as happens when memory runs out"
    if status in _ILLEGAL_INSTRUCTION:
        return "it needs instructions that this processor lacks, such as AVX2"
    # Python ends a traceback with the cause, and llama.cpp gives it in its first error.
    _, traceback, after = log.rpartition("Traceback (most recent call last):\n")
    lines = [line for line in after.splitlines() if line.strip()]
    if traceback:
        return " ".join(line for line in lines if not line.startswith(" "))[:300]
    errors = [line for line in lines if "error" in line.lower()]
    return (errors or lines[-1:] or ["no message"])[0].strip()[:200]
