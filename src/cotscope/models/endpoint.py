"""One try at one call on an OpenAI-compatible server.

Chat calls go through aiohttp directly: the openai client spends several times as much CPU on each.
"""

import json
import os
import time
from collections.abc import Mapping
from typing import Any, Protocol

import aiohttp

from cotscope.errors import MODEL, UserError
from cotscope.models.dialects import in_dialect
from cotscope.models.faults import PassingFault, TimedOut, Unreachable
from cotscope.models.responses import Responses
from cotscope.params.sections import OPENAI_URL, Model
from cotscope.params.urls import proxy_for
from cotscope.replies import Reply
from cotscope.store.keys import Request

MAX_RESPONSE_BYTES = 32_000_000
_CONNECT_SECONDS = 5
# How long an address that failed is passed over. One that fails fast would otherwise always have fewest in flight.
_REST_SECONDS = 5


class Engine(Protocol):
    """Whatever can answer a request: an endpoint, or a local engine."""

    async def complete(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


class ResponseBody:
    """A response's bytes as they come in, up to a limit that only a server which never stops can pass."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def take(self, piece: bytes) -> None:
        self._bytes += piece
        if len(self._bytes) > MAX_RESPONSE_BYTES:
            raise PassingFault(f"a response of over {MAX_RESPONSE_BYTES:,} bytes", billed=Reply())

    def parsed(self) -> Any:
        """Its JSON, or its text where it is none."""
        text = self._bytes.decode(errors="replace")
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return text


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
        timeout: float,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._responses = responses
        self._timeout = timeout
        self._in_flight = dict.fromkeys(addresses, 0)
        self._resting_until = dict.fromkeys(addresses, 0.0)
        self._proxies = {address: proxy_for(address) for address in addresses}
        sent = dict(headers or {})
        if secret and "authorization" not in map(str.lower, sent):
            sent["Authorization"] = f"Bearer {secret}"
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS),
            headers=sent,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @classmethod
    def of(cls, model: Model, timeout: float, headers: Mapping[str, str] | None = None) -> "Endpoint":
        variable, secret = api_key(model)
        return cls(model.base_url, Responses(model.name, variable, secret, headers), secret, timeout, headers)

    async def complete(self, request: Request) -> Reply:
        now = time.monotonic()
        for address in sorted(self._in_flight, key=lambda at: (self._resting_until[at] > now, self._in_flight[at])):
            self._in_flight[address] += 1
            try:
                status, body, headers = await self.post(address, "/chat/completions", in_dialect(address, request.body))
                return self._responses.read(request.key, status, body, headers, address)
            except PassingFault as fault:
                self._resting_until[address] = time.monotonic() + _REST_SECONDS
                if not isinstance(fault, Unreachable):
                    raise
                unreachable = fault
            finally:
                self._in_flight[address] -= 1
        raise unreachable

    async def post(self, address: str, path: str, body: Any) -> tuple[int, Any, Any]:
        try:
            async with self._session.post(
                address + path, json=body, proxy=self._proxies.get(address), allow_redirects=False
            ) as response:
                content = ResponseBody()
                async for piece in response.content.iter_any():
                    content.take(piece)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "certificate_error", None) or getattr(error, "strerror", None) or "no answer"
            raise Unreachable(f"nothing takes a connection at {address} ({cause})") from None
        except TimeoutError:
            raise TimedOut(f"no reply within {self._timeout:g} s", billed=Reply()) from None
        except aiohttp.ClientError as error:
            raise PassingFault(
                self._responses.redact(f"{type(error).__name__}: {error}")[:200], billed=Reply()
            ) from None
        return response.status, content.parsed(), response.headers

    async def close(self) -> None:
        await self._session.close()
