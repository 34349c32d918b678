"""Calls on the embedded server, arranged so that a shared prefix is computed once.

Prompts are read hardly faster than replies are written, and each slot has a cache of its own. So the first call with
a given opening is read alone, its slot is saved, and other slots are restored from that file. A call that goes on from
an earlier one takes the slot that holds it.
"""

import asyncio
from collections import OrderedDict
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from cotscope.messages import Message, content_of
from cotscope.models.faults import PassingFault
from cotscope.models.server_process import ServerProcess
from cotscope.params.model import CALLS_AT_ONCE, Model
from cotscope.replies import Reply
from cotscope.store.keys import Request

SLOTS = CALLS_AT_ONCE["embedded"]
_SAVED_OPENINGS = 16


def llama_server(model: Model, file: Path, timeout: float) -> ServerProcess:
    """llama.cpp's server on a GGUF file, left to choose its slots by itself."""
    settings = {"file": str(file), "slots": SLOTS, "context": model.context}
    return ServerProcess(
        model, settings, timeout, "llama.cpp", "Check that it is a whole GGUF file, and that it fits in memory."
    )


class Embedded:
    """llama.cpp's server, with each call sent to the slot that holds most of its prompt."""

    def __init__(self, model: Model, file: Path, timeout: float) -> None:
        self._server = llama_server(model, file, timeout)
        self._free = list(range(SLOTS))
        self._slots = asyncio.Semaphore(SLOTS)
        self._holds: dict[int, list[Message]] = {}
        self._saved: OrderedDict[str, None] = OrderedDict()
        self._preparing = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        messages = request.body["messages"]
        async with self._slots:
            slot = max(self._free, key=lambda slot: self._shared(slot, messages))
            self._free.remove(slot)
            request = request._replace(body=request.body | {"id_slot": slot})
            try:
                if not self._shared(slot, messages):
                    await self._prepare(slot, request)
                self._holds[slot] = messages
                return await self._server.complete(request)
            except PassingFault:
                self._holds.pop(slot, None)
                raise
            finally:
                self._free.append(slot)

    async def close(self) -> None:
        await self._server.close()

    def _shared(self, slot: int, messages: list[Message]) -> int:
        """0 if the slot holds another opening; otherwise the more, the more of these messages it holds."""
        held = self._holds.get(slot)
        if held is None or _opening(held) != _opening(messages):
            return 0
        return 1 + len(list(takewhile(lambda pair: pair[0] == pair[1], zip(held, messages, strict=False))))

    async def _prepare(self, slot: int, request: Request) -> None:
        server, opening = self._server, _opening(request.body["messages"])
        async with self._preparing:
            if opening not in self._saved:
                await server.complete(request._replace(body=request.body | {"n_predict": 1, "max_tokens": 1}))
                await server.endpoint.post(server.address, f"/slots/{slot}?action=save", {"filename": opening})
                self._saved[opening] = None
                if len(self._saved) > _SAVED_OPENINGS:
                    (server.folder / self._saved.popitem(last=False)[0]).unlink(missing_ok=True)
                return
            self._saved.move_to_end(opening)
        # Should this fail, the slot just reads the whole prompt.
        await server.endpoint.post(server.address, f"/slots/{slot}?action=restore", {"filename": opening})


def _opening(messages: list[Message]) -> str:
    """Calls with the same first line have the same task and template, and so the same worked examples."""
    first = next((content_of(message) for message in messages if message["role"] == "user"), "")
    return sha256(first.partition("\n")[0].encode()).hexdigest()[:16]
