"""Calls on the embedded server, arranged so that a shared prefix is computed once.

Prompts are read hardly faster than replies are written, and each slot has a cache of its own. So the first call with
a given opening is read alone, its slot is saved, and other slots are restored from that file.
"""

import asyncio
import json
import secrets
import subprocess
import sys
from collections import OrderedDict
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from cotscope.errors import UserError
from cotscope.models.endpoint import Endpoint
from cotscope.models.requests import Request
from cotscope.models.responses import PassingFault, Responses
from cotscope.params import Model
from cotscope.replies import Message, Reply

SLOTS = 8
_SAVED_OPENINGS = 16


class Embedded:
    def __init__(self, slug: str, model: Model, file: Path, timeout: float) -> None:
        self._slug = slug
        self._name = Path(model.name).name
        self._folder = TemporaryDirectory(prefix="cotscope-", ignore_cleanup_errors=True)
        self._log = Path(self._folder.name) / "server.log"
        secret = secrets.token_hex(16)
        settings = {"file": str(file), "secret": secret, "slots": SLOTS, "context": model.context}
        self.address = self._start(settings | {"folder": self._folder.name})
        self.endpoint = Endpoint([f"{self.address}/v1"], Responses(slug, model.name), secret, timeout)
        self._free = list(range(SLOTS))
        self._slots = asyncio.Semaphore(SLOTS)
        self._holds: dict[int, str] = {}
        self._saved: OrderedDict[str, None] = OrderedDict()
        self._preparing = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        opening = _opening(request.body["messages"])
        async with self._slots:
            self._free.remove(slot := min(self._free, key=lambda slot: self._holds.get(slot) != opening))
            # Seeded by the key, so that samples differ from each other but not from run to run.
            body = {"seed": int(request.key[:7], 16), **request.body, "id_slot": slot}
            try:
                if self._holds.get(slot) != opening:
                    await self._prepare(slot, opening, Request(request.key, body))
                reply = await self.endpoint.complete(Request(request.key, body))
            except PassingFault:
                self._holds.pop(slot, None)
                if self._process.poll() is not None:
                    raise self._ended() from None
                raise
            finally:
                self._free.append(slot)
        # The server names the model by its path on this machine.
        return reply._replace(served_model=self._name)

    async def close(self) -> None:
        await self.endpoint.close()
        self._process.kill()
        self._process.communicate()
        self._folder.cleanup()

    async def _prepare(self, slot: int, opening: str, request: Request) -> None:
        async with self._preparing:
            if opening not in self._saved:
                await self.endpoint.complete(Request(request.key, request.body | {"n_predict": 1, "max_tokens": 1}))
                await self.endpoint.post(self.address, f"/slots/{slot}?action=save", {"filename": opening})
                self._saved[opening], self._holds[slot] = None, opening
                if len(self._saved) > _SAVED_OPENINGS:
                    (Path(self._folder.name) / self._saved.popitem(last=False)[0]).unlink(missing_ok=True)
                return
            self._saved.move_to_end(opening)
        # Should this fail, the slot just reads the whole prompt.
        await self.endpoint.post(self.address, f"/slots/{slot}?action=restore", {"filename": opening})
        self._holds[slot] = opening

    def _start(self, settings: dict[str, object]) -> str:
        with self._log.open("wb") as log:
            # In a session of its own, so that Ctrl-C lets the calls in flight finish.
            self._process = subprocess.Popen(
                [sys.executable, "-m", "cotscope.models.embedded.server"],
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
        lines = self._log.read_text(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "no message")
        return UserError(
            f"models.{self._slug}: llama.cpp cannot run {self._name} ({cause.strip()[:200]}). "
            "Check that it is a whole GGUF file, and that it fits in memory."
        )


def _opening(messages: list[Message]) -> str:
    """Calls with the same first line have the same task and template, and so the same worked examples."""
    first = next(message["content"] for message in messages if message["role"] == "user")
    return sha256(first.partition("\n")[0].encode()).hexdigest()[:16]
