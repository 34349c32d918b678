"""How a request is put to a server: which API, whether as a stream, and each provider's own ways.

A reply's key is the same for all of them.
"""

import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from cotscope.models.bodies import ResponseBody, StreamedBody
from cotscope.models.responses_api import as_responses_request
from cotscope.store.keys import Request

_PREFILL_FLAGS = ("continue_final_message", "add_generation_prompt")
_DEPLOYMENT = re.compile(r"/deployments/([^/]+)\Z")


class Dialect(NamedTuple):
    """A model's `api` and `stream`."""

    api: str = "chat"
    stream: bool = False

    @property
    def path(self) -> str:
        return "/responses" if self.api == "responses" else "/chat/completions"

    def url(self, address: str) -> str:
        """Azure's address has a query. It names a deployment for chat, but not for the Responses API."""
        parts = urlsplit(address)
        base = _DEPLOYMENT.sub("", parts.path) if self.api == "responses" else parts.path
        return parts._replace(path=base + self.path).geturl()

    def body(self, address: str, chat: dict[str, Any]) -> dict[str, Any]:
        if self.api == "responses":
            deployment = _DEPLOYMENT.search(urlsplit(address).path)
            request = as_responses_request(chat | {"model": deployment[1]} if deployment else chat)
            return request | {"stream": True} if self.stream else request
        body = _with_its_prefill(address, chat) if chat.get(_PREFILL_FLAGS[0]) else chat
        if not self.stream:
            return body
        # Mistral always sends the usage, and refuses to be asked for it.
        return body | {"stream": True} | ({} if _is_mistral(address) else {"stream_options": {"include_usage": True}})

    def reader(self, request: Request, timeout: float) -> ResponseBody:
        return StreamedBody(request.token_limit, timeout) if self.stream else ResponseBody()


CHAT = Dialect()


def key_header(address: str, secret: str) -> dict[str, str]:
    """Azure takes its own keys under another name, and only a sign-in's token as a bearer."""
    parts = urlsplit(address)
    is_azure = parts.query or (parts.hostname or "").endswith((".azure.com", ".azure.us", ".azure.cn"))
    return {"api-key": secret} if is_azure and not secret.startswith("eyJ") else {"Authorization": f"Bearer {secret}"}


def _with_its_prefill(address: str, body: dict[str, Any]) -> dict[str, Any]:
    """vLLM, SGLang and llama.cpp take the flags, and most others pass them over."""
    parts, bare = urlsplit(address), {name: value for name, value in body.items() if name not in _PREFILL_FLAGS}
    # The first is DeepSeek's.
    if parts.path.endswith("/beta") or _is_mistral(address):
        return bare | {"messages": [*body["messages"][:-1], body["messages"][-1] | {"prefix": True}]}
    # Groq continues by itself, and refuses fields that it does not know.
    return bare if parts.hostname == "api.groq.com" else body


def _is_mistral(address: str) -> bool:
    return (urlsplit(address).hostname or "").endswith(".mistral.ai")
