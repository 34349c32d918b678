"""What a server's response means: a reply to store, a fault that will pass, or a reason to stop."""

import json
import time
from collections.abc import Mapping
from typing import Any

from cotscope.models.bodies import text_of_parts
from cotscope.models.error_responses import ErrorResponse
from cotscope.models.faults import PassingFault
from cotscope.models.responses_api import as_chat_completion
from cotscope.models.secrets import Secrets
from cotscope.parsing.thoughts import split_thought
from cotscope.replies import Reply, plain_finish, stored_tool_calls
from cotscope.store.keys import Request

_BROKEN_OFF = {"abort", "aborted", "error", "insufficient_system_resource"}
_DEARER_TIERS = ("priority", "fast")


class Responses:
    """Reads a server's responses, and keeps the API key out of them."""

    def __init__(
        self, name: str, key_variable: str | None = None, secret: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        self._name = name
        self._key_variable = key_variable if secret else None
        self._secrets = Secrets(secret, headers)
        self.redact = self._secrets.out_of_error

    def read(self, request: Request, status: int, body: Any, headers: Mapping[str, str], address: str) -> Reply:
        """`body` is parsed JSON, or the text where it is none."""
        if isinstance(body, dict) and (body.get("object") == "response" or "output" in body):
            body = as_chat_completion(body, request.token_limit)
        fields = body if isinstance(body, dict) else {}
        billed, choices = _usage(request.key, fields.get("usage")), fields.get("choices")
        if fields.get("service_tier") in _DEARER_TIERS:
            billed = billed._replace(service_tier=fields["service_tier"])
        if status == 200 and isinstance(choices, list) and choices and not fields.get("error"):
            return self._reply(billed, fields, choices[0] if isinstance(choices[0], dict) else {})
        return ErrorResponse(status, body, headers, address, self.redact).meaning(
            billed, request, self._name, self._key_variable
        )

    def _reply(self, billed: Reply, body: dict[str, Any], choice: dict[str, Any]) -> Reply:
        finish, message = self._text(choice.get("finish_reason")), choice.get("message")
        if not isinstance(message, dict):
            if not billed._replace(finish_reason=finish).failure:
                raise PassingFault("a response without a message", billed=billed)
            message = {}
        empty = not (finish or message.get("content") or message.get("refusal"))
        if choice.get("error") or empty or plain_finish(finish) in _BROKEN_OFF:
            raise PassingFault(f"a reply that was broken off (finish_reason: {finish or None})", billed=billed)
        thought, text = split_thought(self._text(message.get("content")))
        reasoning = self._text(message.get("reasoning") or message.get("reasoning_content"))
        return billed._replace(
            text=text,
            reasoning=reasoning + thought,
            refusal=self._text(message.get("refusal")),
            finish_reason=finish or "unfinished",
            served_model=" via ".join(filter(None, (self._text(body.get("model")), self._text(body.get("provider"))))),
            logprobs=self._logprobs(choice.get("logprobs")),
            tool_calls=self._text(stored_tool_calls(message.get("tool_calls"))) or None,
        )

    def _logprobs(self, given: Any) -> str | None:
        def slim(token: Any) -> Any:
            top = {"top_logprobs": list(map(slim, token["top_logprobs"]))} if token.get("top_logprobs") else {}
            return {"token": token["token"], "logprob": token["logprob"], **top}

        try:
            return json.dumps(list(map(slim, given["content"])), separators=(",", ":")) if given else None
        except (TypeError, KeyError, AttributeError):
            return None

    def _text(self, content: Any) -> str:
        text = text_of_parts(content)
        if not text.isascii():
            # Half a surrogate pair can be written in JSON but not in parquet.
            text = text.encode(errors="replace").decode()
        return self._secrets.out_of_reply(text)


def _usage(key: str, usage: Any) -> Reply:
    """A reply that has nothing but its bill. Gemini counts thinking in `total_tokens` alone."""

    def amount(*path: str) -> float | None:
        value = usage
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value if type(value) in (int, float) and 0 <= value < 2**40 else None

    def count(*path: str) -> int | None:
        value = amount(*path)
        return None if value is None else int(value)

    # No prompt has 0 tokens, so a server that says so has not counted.
    prompt, completion, total = count("prompt_tokens") or None, count("completion_tokens"), count("total_tokens")
    reasoning = count("completion_tokens_details", "reasoning_tokens") or count("reasoning_tokens")
    if prompt and total and (hidden := total - prompt - (completion or 0)) > 0:
        reasoning, completion = reasoning if completion is None else max(reasoning or 0, hidden), total - prompt
    cost = amount("cost") or 0
    if isinstance(usage, dict) and usage.get("is_byok"):
        # With the user's own key, OpenRouter's `cost` is only its fee.
        cost += amount("cost_details", "upstream_inference_cost") or 0
    return Reply(
        key,
        prompt_tokens=prompt,
        completion_tokens=completion if prompt or completion else None,
        reasoning_tokens=reasoning,
        cached_tokens=count("prompt_tokens_details", "cached_tokens") or count("prompt_cache_hit_tokens"),
        cache_write_tokens=count("prompt_tokens_details", "cache_write_tokens"),
        # A gateway that does not know a model's price says 0.
        cost=cost or None,
        time=time.time(),
    )
