"""Calls through the user's own `openai` client, which brings its address, its key, its proxy and its tracing."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from inspect import iscoroutinefunction, unwrap
from math import inf
from typing import Any, NamedTuple

from cotscope.errors import UserError
from cotscope.models.bodies import ResponseBody
from cotscope.models.dialects import Dialect
from cotscope.models.faults import PassingFault, TimedOut, Unreachable
from cotscope.models.responses import Responses
from cotscope.params.model import Model
from cotscope.params.sections import Run
from cotscope.replies import Reply
from cotscope.store.keys import Request

CALLERS_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("callers_loop", default=None)
"""An async client's connections belong to the loop that its owner uses it on, so our calls must run there too."""
_MOST_THREADS = 4096


class Connection(NamedTuple):
    """How an application wants its model reached: through a client of its own, or with more headers, or both."""

    client: Any = None
    headers: Mapping[str, str] | None = None

    @property
    def urls(self) -> list[str] | None:
        """The client's address, which takes the place of the model's."""
        url = getattr(self.client, "base_url", None)
        return [str(url)] if url else None

    def check(self, model: Model) -> None:
        if self.client is not None and not hasattr(getattr(self.client, "chat", None), "completions"):
            raise UserError("must be a client of the openai package, such as openai.OpenAI().", at="client")
        pairs = self.headers.items() if isinstance(self.headers, Mapping) else [(None, None)]
        if self.headers and not all(isinstance(text, str) and text.isprintable() for pair in pairs for text in pair):
            raise UserError('must map names to single lines of text, such as {"X-Team": "search"}.', at="headers")
        if model.is_local and any(self):
            raise UserError(f"client and headers are for an endpoint, but {model.name} runs on this machine.")


OUR_OWN = Connection()


class OwnClient:
    """An engine on such a client. Its own retries are turned off, since the budget must see every try.

    Without a `timeout`, the client's own holds. Either is also a deadline for the whole response, since a client
    only counts the seconds in which nothing arrives. For a stream, only those seconds count.
    """

    def __init__(self, model: Model, connection: Connection, timeout: float | None) -> None:
        client = connection.client
        self._client = client.with_options(max_retries=0) if hasattr(client, "with_options") else client
        self._address = str(getattr(client, "base_url", "the client's server"))
        key = getattr(client, "api_key", None)
        key = key if isinstance(key, str) else ""
        self._responses = Responses(model.name, "the client's api_key", key, connection.headers)
        self._options: dict[str, Any] = {"extra_headers": dict(connection.headers or {})}
        if timeout:
            self._options["timeout"] = timeout
        self._seconds = timeout or _timeout_of(client) or Run().timeout
        self._dialect = Dialect(model.api, model.stream)
        self._deadline = None if model.stream else self._seconds
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "cotscope-client")

    async def complete(self, request: Request) -> Reply:
        import openai

        try:
            status, body, headers = 200, await self._create(request), {}
        except openai.APIStatusError as error:
            status, body, headers = error.status_code, error.body, dict(error.response.headers)
        except (openai.APITimeoutError, TimeoutError):
            raise TimedOut(f"no reply within {self._seconds:g} s", billed=Reply()) from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ConnectError":
                raise Unreachable(f"nothing takes a connection at {self._address}") from None
            raise PassingFault("the connection broke", billed=Reply()) from None
        except ValueError:
            raise PassingFault("a response that is no JSON", billed=Reply()) from None
        return self._responses.read(request, status, body, headers, self._address)

    async def close(self) -> None:
        """The client stays open, since it is the user's."""
        self._threads.shutdown(wait=False)

    async def _create(self, request: Request) -> Any:
        completions = self._client.responses if self._dialect.api == "responses" else self._client.chat.completions
        settings = dict(self._dialect.body(self._address.rstrip("/"), request.body))
        named = settings.keys() & {"model", "messages", "input", "stream"}
        arguments: dict[str, Any] = {name: settings.pop(name) for name in named}
        arguments |= {"extra_body": settings, **self._options}
        content = self._dialect.reader(request, self._seconds)
        if not (iscoroutinefunction(completions.create) or iscoroutinefunction(unwrap(completions.create))):
            # The caller's context variables go with the call, since tracing rests on them.
            call = partial(copy_context().run, self._read, completions, arguments, content)
            return await asyncio.wait_for(
                asyncio.get_running_loop().run_in_executor(self._threads, call), self._deadline
            )
        reading = asyncio.wait_for(self._read_async(completions, arguments, content), self._deadline)
        loop = CALLERS_LOOP.get()
        if loop is None or not loop.is_running():
            return await reading
        running = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(reading, loop))
        while loop.is_running() and not running.done():
            await asyncio.wait([running], timeout=min(1, self._seconds))
        if running.cancelled() or not running.done():
            raise PassingFault("the caller's event loop has ended", billed=Reply())
        return running.result()

    def _read(self, completions: Any, arguments: dict[str, Any], content: ResponseBody) -> Any:
        if not hasattr(completions, "with_streaming_response"):
            return _as_json(completions.create(**arguments))
        deadline = time.monotonic() + (self._deadline or inf)
        with completions.with_streaming_response.create(**arguments) as response, _breaking_off(content):
            for piece in response.iter_bytes():
                content.take(piece)
                if content.has_ended:
                    break
                if time.monotonic() > deadline:
                    raise TimeoutError
        return content.parsed()

    async def _read_async(self, completions: Any, arguments: dict[str, Any], content: ResponseBody) -> Any:
        if not hasattr(completions, "with_streaming_response"):
            return _as_json(await completions.create(**arguments))
        async with completions.with_streaming_response.create(**arguments) as response:
            with _breaking_off(content):
                async for piece in response.iter_bytes():
                    content.take(piece)
                    if content.has_ended:
                        break
        return content.parsed()


@contextmanager
def _breaking_off(content: ResponseBody) -> Iterator[None]:
    """While a body is read, the client lets the errors of its HTTP library through, whichever that is."""
    try:
        yield
    except PassingFault:
        raise
    except Exception as error:
        if content.has_its_reply:
            return
        if "Timeout" in type(error).__name__:
            raise TimeoutError from None
        raise PassingFault("the connection broke", billed=Reply()) from None


def _timeout_of(client: Any) -> float | None:
    timeout = getattr(client, "timeout", None)
    seconds = getattr(timeout, "read", timeout)
    return seconds if isinstance(seconds, int | float) else None


def _as_json(response: Any) -> Any:
    """For a wrapper that has only `create`. It may give the bare text of a response that is not marked as JSON."""
    return response.model_dump(mode="json", warnings=False) if hasattr(response, "model_dump") else response
