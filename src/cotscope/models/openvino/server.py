"""The engine's server, as a process of its own that ends when its standard input does, so no kill can orphan it."""

import asyncio
import json
import os
import sys
from pathlib import Path
from threading import Thread
from typing import Any

from aiohttp import web

from cotscope.models.openvino.convert import NO_TELEMETRY

_MOST_BYTES = 2**30


async def serve(settings: dict[str, Any]) -> None:
    # OpenVINO reads this as it is imported.
    os.environ.update(NO_TELEMETRY)
    from cotscope.models.openvino.batching import Writer
    from cotscope.models.openvino.chat import Chat

    folder = Path(settings["model"])
    writer = Writer(folder, settings["cache_gb"])
    chat = Chat(folder, writer, settings["context"])

    async def complete(request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {settings['secret']}":
            raise web.HTTPUnauthorized
        try:
            return web.json_response(await chat.answer(await request.json()))
        except ValueError as error:
            return web.json_response({"error": {"message": str(error)}}, status=400)

    application = web.Application(client_max_size=_MOST_BYTES)
    application.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(application, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"listening http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await writer.run()


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    Thread(target=_end_with_input, daemon=True).start()
    asyncio.run(serve(settings))


if __name__ == "__main__":
    main()
