"""One try at one call on an OpenAI-compatible server.

Chat calls go through aiohttp directly: the openai client spends several times as much CPU on each.
"""

import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import aiohttp

from cotscope.errors import MODEL, UserError
from cotscope.models.bodies import ResponseBody
from cotscope.models.dialects import CHAT, Dialect, key_header
from cotscope.models.faults import PassingFault, TimedOut, Unreachable
from cotscope.models.responses import Responses
from cotscope.params.model import OPENAI_URL, Model
from cotscope.params.urls import proxy_for
from cotscope.replies import Reply
from cotscope.store.keys import Request

_SLOWEST_TOKENS_A_SECOND, _WITHOUT_A_LIMIT = 10, 32_768
_CONNECT_SECONDS = 5
# How long an address that failed is passed over. One that fails fast would otherwise always have fewest in flight.
_REST_SECONDS = 5


class Engine(Protocol):
    """Whatever can answer a request: an endpoint, or a local engine."""

    async def complete(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


class Timeout(NamedTuple):
    """The seconds that a reply may take, or that a stream may be silent."""

    seconds: float
    allows_for_length: bool = False

    def of(self, request: Request) -> float:
        """A reply that is given up may be billed all the same, so a high token limit needs more time."""
        longest = (request.token_limit or _WITHOUT_A_LIMIT) / _SLOWEST_TOKENS_A_SECOND
        return max(self.seconds, longest) if self.allows_for_length else self.seconds


async def _read(response: aiohttp.ClientResponse, content: ResponseBody) -> None:
    try:
        async for piece in response.content.iter_any():
            content.take(piece)
            if content.has_ended:
                return
    except (aiohttp.ClientError, TimeoutError):
        if not content.has_its_reply:
            raise


def api_key(model: Model) -> tuple[str | None, str]:
    """The variable and its value. OPENAI_API_KEY goes unasked to OpenAI's address only."""
    variable = model.api_key_env or ("OPENAI_API_KEY" if model.base_url == [OPENAI_URL] else None)
    if variable is None or model.is_local:
        return None, ""
    secret = os.environ.get(variable, "").strip()
    if not secret:
        # A key pasted in place of its variable's name must not be shown.
        name = variable if variable.isupper() or len(variable) < 20 else "the variable named by api_key_env"
        elsewhere = "" if model.api_key_env else " For another server than OpenAI's, set base_url."
        raise UserError(f"there is no API key in {name}. Set that environment variable.{elsewhere}", at=MODEL)
    if not (secret.isascii() and secret.isprintable()):
        raise UserError(f"{variable} holds characters that no API key has. Set it again.", at=MODEL)
    return variable, secret


class Endpoint:
    """Spreads calls over the model's addresses, to whichever has fewest in flight."""

    def __init__(
        self,
        addresses: list[str],
        responses: Responses,
        secret: str,
        timeout: Timeout,
        headers: Mapping[str, str] | None = None,
        dialect: Dialect = CHAT,
    ) -> None:
        self._responses = responses
        self._timeout, self._dialect = timeout, dialect
        self._urls = {address: dialect.url(address) for address in addresses}
        self._in_flight = dict.fromkeys(addresses, 0)
        self._resting_until = dict.fromkeys(addresses, 0.0)
        self._proxies = {address: proxy_for(address) for address in addresses}
        sent = dict(headers or {})
        if secret and not {"authorization", "api-key"} & set(map(str.lower, sent)):
            sent |= key_header(addresses[0], secret)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=sent,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @classmethod
    def of(cls, model: Model, timeout: Timeout, headers: Mapping[str, str] | None = None) -> "Endpoint":
        variable, secret = api_key(model)
        responses = Responses(model.name, variable, secret, headers)
        return cls(model.base_url, responses, secret, timeout, headers, Dialect(model.api, model.stream))

    async def complete(self, request: Request) -> Reply:
        now = time.monotonic()
        for address in sorted(self._in_flight, key=lambda at: (self._resting_until[at] > now, self._in_flight[at])):
            self._in_flight[address] += 1
            try:
                sent, seconds = self._dialect.body(address, request.body), self._timeout.of(request)
                content = self._dialect.reader(request, seconds)
                status, body, headers = await self._post(address, self._urls[address], sent, content, seconds)
                return self._responses.read(request, status, body, headers, address)
            except PassingFault as fault:
                self._resting_until[address] = time.monotonic() + _REST_SECONDS
                if not isinstance(fault, Unreachable):
                    raise
                unreachable = fault
            finally:
                self._in_flight[address] -= 1
        raise unreachable

    async def post(self, address: str, path: str, body: Any) -> tuple[int, Any, Any]:
        """The status, the body and the headers that the server answers with."""
        return await self._post(address, address + path, body, ResponseBody(), self._timeout.seconds)

    async def _post(
        self, address: str, url: str, body: Any, content: ResponseBody, seconds: float
    ) -> tuple[int, Any, Any]:
        whole, silence = (None, seconds) if self._dialect.stream else (seconds, None)
        timeout = aiohttp.ClientTimeout(total=whole, sock_read=silence, sock_connect=_CONNECT_SECONDS)
        try:
            async with self._session.post(
                url, json=body, proxy=self._proxies.get(address), allow_redirects=False, timeout=timeout
            ) as response:
                await _read(response, content)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "certificate_error", None) or getattr(error, "strerror", None) or "no answer"
            raise Unreachable(f"nothing takes a connection at {address} ({cause})") from None
        except TimeoutError:
            raise TimedOut(f"no reply within {seconds:g} s", billed=Reply()) from None
        except aiohttp.ClientError as error:
            raise PassingFault(
                self._responses.redact(f"{type(error).__name__}: {error}")[:200], billed=Reply()
            ) from None
        return response.status, content.parsed(), response.headers

    async def close(self) -> None:
        await self._session.close()
