"""What a server's response means: a reply to store, a fault that will pass, or a reason to stop."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from cotscope.core.replies import Reply
from cotscope.errors import MODEL, Key, UserError

_BROKEN_OFF = {"abort", "error", "insufficient_system_resource"}
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size_error|maximum (?:context|model) length"
    r"|exceeds the available context size",
    re.IGNORECASE,
)
_FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt"}
_CONTEXT = re.compile(r"maximum context length is (\d+)")
_RESERVED = re.compile(r"(\d+) in the completion|is too large: (\d+)|requested (\d+) output tokens")
_MESSAGE_SIZE = 300
# A shorter key is a placeholder such as EMPTY, and could be a word of a reply.
_SHORTEST_SECRET = 8


class PassingFault(Exception):
    """Worth another try, and never stored."""

    def __init__(self, cause: str, wait: float | None = None, throttled: bool = False) -> None:
        super().__init__(cause)
        self.wait = wait
        self.throttled = throttled


class TimedOut(PassingFault):
    """The server may have finished the reply, and billed it."""


class Unreachable(PassingFault):
    """No address of the model takes a connection."""


class Responses:
    def __init__(self, name: str, key_variable: str | None = None, secret: str = "") -> None:
        self._name = name
        self._key_variable = key_variable
        self._secret = secret

    def redact(self, text: str) -> str:
        for spelling in {self._secret, self._secret.replace("/", r"\/")} if self._secret else ():
            pattern = re.escape(spelling)
            text = re.sub(pattern if len(spelling) >= _SHORTEST_SECRET else rf"\b{pattern}\b", "[API key]", text)
        return text

    def read(self, key: str, status: int, body: Any, headers: Mapping[str, str], address: str) -> Reply:
        """`body` is parsed JSON, or the text where it is none."""
        choices = body.get("choices") if isinstance(body, dict) else None
        if status == 200 and isinstance(choices, list) and choices and not body.get("error"):
            return self._reply(key, body, choices[0])
        return self._failure(key, status, body, headers, address)

    def _reply(self, key: str, body: dict[str, Any], choice: Any) -> Reply:
        message = choice.get("message") if isinstance(choice, dict) else None
        if not isinstance(message, dict) or choice.get("error"):
            raise PassingFault("a response without a message")
        finish = str(choice.get("finish_reason") or "")
        if finish in _BROKEN_OFF or not (finish or message.get("content") or message.get("refusal")):
            raise PassingFault(f"a reply that was broken off (finish_reason: {finish or None})")
        content = self._text(message.get("content"))
        thought, closing, text = content.rpartition("</think>")
        text, opening, unfinished = text.partition("<think>")
        reasoning = self._text(message.get("reasoning") or message.get("reasoning_content"))
        usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
        return Reply(
            key=key,
            text=text,
            reasoning=reasoning + thought + closing + opening + unfinished,
            refusal=self._text(message.get("refusal")),
            finish_reason=self._text(finish),
            prompt_tokens=_count(usage.get("prompt_tokens")),
            completion_tokens=_count(usage.get("completion_tokens")),
            served_model=" via ".join(filter(None, (self._text(body.get("model")), self._text(body.get("provider"))))),
            time=time.time(),
            logprobs=self._logprobs(choice.get("logprobs")),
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
        if isinstance(content, list):
            content = "".join(map(_part, content))
        text = content if isinstance(content, str) else ""
        if not text.isascii():
            # Half a surrogate pair can be written in JSON but not in parquet.
            text = text.encode(errors="replace").decode()
        return self.redact(text) if len(self._secret) >= _SHORTEST_SECRET and self._secret in text else text

    def _failure(self, key: str, status: int, body: Any, headers: Mapping[str, str], address: str) -> Reply:
        error = body.get("error") or body if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {}
        message = str(fields.get("message") or fields.get("detail") or (json.dumps(error) if fields else error or ""))
        codes = {str(fields.get("type")), str(fields.get("code"))}
        said = " ".join(self.redact(message).split())[:_MESSAGE_SIZE].encode(errors="replace").decode()
        quote = f'{address} answered {status}: "{said}".'
        wait = _retry_after(headers)
        if status == 200 and fields.get("code") in (402, 429):
            status = fields["code"]
        if status == 402 and wait is not None:
            # OpenRouter holds back credit for the calls in flight, and frees it as they end.
            status = 429
        if status == 402 or "insufficient_quota" in codes:
            raise UserError(f"the account has no credit left. Add some and run again. {quote}", at=MODEL)
        if status in (200, 400, 413, 422, 500) and _OVERFLOW.search(" ".join([message, *codes])):
            if _leaves_no_room(message):
                raise UserError(Key("model", "max_tokens"), f" fills the server's whole context. Lower it. {quote}")
            return Reply(key, finish_reason="too_long", time=time.time())
        moderated = status == 403 and isinstance(more := fields.get("metadata"), dict) and "reasons" in more
        if moderated or (status == 400 and codes & _FILTERED):
            return Reply(key, refusal=said or "filtered", finish_reason="content_filter", time=time.time())
        if status == 413 or (status == 429 and "request too large" in message.lower()):
            raise UserError(
                "one request is over the server's limit, so waiting cannot help. "
                f"Lower max_tokens or the lengths, or have the limit raised. {quote}",
                at=MODEL,
            )
        if status in (200, 408, 409, 425, 429) or status >= 500:
            raise PassingFault(f"{status} {said or 'with an empty body'}", wait, status == 429)
        setting, advice = self._advice(status, f"{message} {fields.get('param')}")
        raise UserError(f"{advice} {quote}", at=Key("model", setting))

    def _advice(self, status: int, message: str) -> tuple[str, str]:
        """The setting that is to blame, if it is known, and what to do."""
        if status in (401, 403):
            if self._secret:
                return "", f"the server refuses the API key in {self._key_variable}. Set that to a valid key."
            return "api_key_env", "the server wants an API key. Name the environment variable that holds it."
        if status == 404:
            return "", f'"{self._name}" was not found. Check name, and that base_url ends where the API begins (/v1).'
        if status < 400:
            return "base_url", "the server redirects elsewhere. Give the final address."
        if "max_completion_tokens" in message and re.search("unsupported|not supported|instead", message, re.I):
            return "", "the model takes its token limit under another name. Swap max_tokens and max_completion_tokens."
        if "max_tokens" in message or "max_completion_tokens" in message:
            return "", "the server refuses the token limit. Lower max_tokens, or use max_completion_tokens instead."
        if "temperature" in message:
            return "", "the server refuses a temperature. Set temperature: null and sample_temperature: null."
        return "", "the server refuses the request. Check name and extra_body."


def _leaves_no_room(message: str) -> bool:
    """vLLM counts max_tokens against the context. If that alone fills it, no prompt is to blame."""
    context, reserved = _CONTEXT.search(message), _RESERVED.search(message)
    return bool(context and reserved and int(reserved[reserved.lastindex or 0]) >= int(context[1]))


def _part(part: Any) -> str:
    """Some servers send content as typed parts, with reasoning among them."""
    if not isinstance(part, dict):
        return ""
    if thinking := part.get("thinking"):
        return f"<think>{thinking if isinstance(thinking, str) else ''.join(map(_part, thinking))}</think>"
    return str(part.get("text") or "")


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if (value := headers.get(name)) is None:
            continue
        try:
            seconds = float(value) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except ValueError:
                continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    return None
