"""Start and stop the embedded server, and say why it ended if it does so by itself."""

import json
import secrets
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cotscope.core.params import Model
from cotscope.errors import MODEL, UserError
from cotscope.models.endpoint import Endpoint
from cotscope.models.responses import Responses

SLOTS = 8


class ServerProcess:
    """`folder` holds its log, and the slots that it saves."""

    def __init__(self, model: Model, file: Path, timeout: float) -> None:
        self._scratch = TemporaryDirectory(prefix="cotscope-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self.name = Path(model.name).name
        self._log = self.folder / "server.log"
        secret = secrets.token_hex(16)
        settings = {"file": str(file), "secret": secret, "slots": SLOTS, "context": model.context}
        self.address = self._start(settings | {"folder": str(self.folder)})
        self.endpoint = Endpoint([f"{self.address}/v1"], Responses(model.name), secret, timeout)

    def check_alive(self) -> None:
        if self._process.poll() is not None:
            raise self._ended() from None

    async def close(self) -> None:
        await self.endpoint.close()
        self._process.kill()
        self._process.communicate()
        self._scratch.cleanup()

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
            f"llama.cpp cannot run {self.name} ({cause.strip()[:200]}). "
            "Check that it is a whole GGUF file, and that it fits in memory.",
            at=MODEL,
        )
