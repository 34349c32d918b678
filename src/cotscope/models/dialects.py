"""How each provider is asked to continue a last assistant message. The key is the same for all of them."""

from typing import Any
from urllib.parse import urlsplit

_FLAGS = ("continue_final_message", "add_generation_prompt")


def in_dialect(address: str, body: dict[str, Any]) -> dict[str, Any]:
    """vLLM, SGLang and llama.cpp take the flags, and most others pass them over."""
    if not body.get(_FLAGS[0]):
        return body
    parts, bare = urlsplit(address), {name: value for name, value in body.items() if name not in _FLAGS}
    # The first is DeepSeek's.
    if parts.path.endswith("/beta") or (parts.hostname or "").endswith(".mistral.ai"):
        return bare | {"messages": [*body["messages"][:-1], body["messages"][-1] | {"prefix": True}]}
    # Groq continues by itself, and refuses fields that it does not know.
    return bare if parts.hostname == "api.groq.com" else body
