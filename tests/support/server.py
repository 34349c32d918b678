"""A real HTTP server on loopback that plays a model."""

import asyncio
import inspect
import json
import socket
import threading
import time
from contextlib import suppress

from aiohttp import web

from tests.support.solvers import perfect


def completion(content, finish="stop", usage=(50, 10), model="served", **message):
    body = {
        "model": model,
        "choices": [{"finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}],
    }
    return body | ({"usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}} if usage else {})


def error(status, message="", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


RESET = object()


class Server:
    """`behave(body)` gives a reply's text, a JSON body, a response, RESET, or a stream's pieces as an async generator.

    It may be async.
    """

    def __init__(self, behave=perfect, delay=0.0, routes=(), port=None):
        self.behave, self.delay = behave, delay
        self.requests, self.times, self.keys = [], [], set()
        self.headers, self.paths = [], []
        self.in_flight = self.peak = 0
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        app = web.Application(client_max_size=2**28)
        paths = "/v1/chat/completions", "/v1/responses", "/openai/{deployment:.*}"
        app.add_routes([*(web.post(path, self._chat) for path in paths), *routes])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._call(self._runner.setup())
        self._call(web.TCPSite(self._runner, "127.0.0.1", self.port).start())

    def stop(self):
        if self._runner.server:
            self._call(self._end())
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def _end(self):
        await self._runner.cleanup()
        for task in (unanswered := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*unanswered, return_exceptions=True)

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _chat(self, request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(request.headers)
        self.paths.append(request.path_qs)
        self.times.append(time.monotonic())
        self.keys.add(request.headers.get("Authorization"))
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await asyncio.sleep(self.delay)
            answer = self.behave(body)
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.in_flight -= 1
        if inspect.isasyncgen(answer):
            return await self._stream(request, answer)
        if answer is RESET:
            request.transport.abort()
            return web.Response()
        if isinstance(answer, str):
            answer = completion(answer)
        return web.json_response(answer) if isinstance(answer, dict) else answer

    async def _stream(self, request, pieces):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        with suppress(ConnectionError):
            async for piece in pieces:
                if piece is RESET:
                    request.transport.abort()
                    break
                await response.write(piece if isinstance(piece, bytes) else f"data: {json.dumps(piece)}\n\n".encode())
        return response
