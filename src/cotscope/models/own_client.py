"""Calls through the user's own `openai` client, which brings its address, its key, its proxy and its tracing."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from inspect import iscoroutinefunction, unwrap
from typing import Any, NamedTuple

from cotscope.core.params import Model
from cotscope.core.replies import Reply
from cotscope.errors import UserError
from cotscope.models.faults import PassingFault, TimedOut, Unreachable
from cotscope.models.responses import Responses
from cotscope.store.keys import Request

CALLERS_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("callers_loop", default=None)
"""An async client's connections belong to the loop that its owner uses it on, so our calls must run there too."""
_MOST_THREADS = 4096


class Connection(NamedTuple):
    """How an application wants its model reached: through a client of its own, or with more headers, or both."""

    client: Any = None
    headers: Mapping[str, str] | None = None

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
    """An engine on such a client. Its own retries are turned off, since the budget must see every try."""

    def __init__(self, model: Model, connection: Connection, timeout: float) -> None:
        client = connection.client
        self._client = client.with_options(max_retries=0) if hasattr(client, "with_options") else client
        self._address = str(getattr(client, "base_url", "the client's server"))
        key = getattr(client, "api_key", None)
        self._responses = Responses(model.name, "the client's api_key", key if isinstance(key, str) else "")
        self._options: dict[str, Any] = {"timeout": timeout, "extra_headers": dict(connection.headers or {})}
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "cotscope-client")

    async def complete(self, request: Request) -> Reply:
        import openai

        try:
            status, body, headers = 200, _as_json(await self._create(request.body)), {}
        except openai.APIStatusError as error:
            status, body, headers = error.status_code, error.body, dict(error.response.headers)
        except openai.APITimeoutError:
            raise TimedOut(f"no reply within {self._options['timeout']:g} s", billed=Reply()) from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ConnectError":
                raise Unreachable(f"nothing takes a connection at {self._address}") from None
            raise PassingFault("the connection broke", billed=Reply()) from None
        except ValueError:
            raise PassingFault("a response that is no JSON", billed=Reply()) from None
        return self._responses.read(request.key, status, body, headers, self._address)

    async def close(self) -> None:
        """The client stays open, since it is the user's."""
        self._threads.shutdown(wait=False)

    async def _create(self, body: dict[str, Any]) -> Any:
        create = self._client.chat.completions.create
        settings = {name: value for name, value in body.items() if name not in ("model", "messages")}
        call = partial(create, model=body["model"], messages=body["messages"], extra_body=settings, **self._options)
        if not (iscoroutinefunction(create) or iscoroutinefunction(unwrap(create))):
            return await asyncio.get_running_loop().run_in_executor(self._threads, call)
        loop = CALLERS_LOOP.get()
        if loop is None or not loop.is_running():
            return await call()
        running = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), loop))
        await asyncio.wait([running], timeout=2 * self._options["timeout"])
        if running.cancelled() or not running.done():
            raise PassingFault("the caller's event loop has ended", billed=Reply())
        return running.result()


def _as_json(response: Any) -> Any:
    """The client gives the bare text of a response that is not marked as JSON."""
    return response.model_dump(mode="json", warnings=False) if hasattr(response, "model_dump") else response
