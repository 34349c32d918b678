"""What a response without a reply means: an outcome to store, a fault that will pass, or a reason to stop."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from cotscope.errors import MODEL, Key, UserError
from cotscope.models.faults import PassingFault, Rejected, Unavailable
from cotscope.models.refused_settings import lower_limit, refused, refused_setting
from cotscope.replies import Reply
from cotscope.store.keys import Request

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size_error|maximum (?:context|model) length|larger context length"
    r"|(?:exceed\w*|(?:greater|longer) than) (?:the )?(?:model's |available |max )?context (?:length|size|window)"
    r"|prompt is too long|input token count.{0,30}exceeds|exceeded model token limit",
    re.IGNORECASE,
)
_CONTEXT = re.compile(r"(?:maximum context length (?:is|of)|model token limit:?) (\d+)")
_RESERVED = re.compile(r"(\d+) (?:tokens for|in) the completion|is too large: (\d+)|requested (\d+) output tokens")
_FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt"}
_BAD_KEY = re.compile(r"valid API key|API key (?:not valid|not found|expired)|API_KEY_INVALID|incorrect API key", re.I)
_WAIT = re.compile(r"(?:retry|try again) in ((?:\d+(?:\.\d+)? ?(?:ms|[hms]))+)|retryDelay\W+(\d+(?:\.\d+)?s)", re.I)
_LIMIT_REACHED = re.compile(r"could not finish the message because|output limit was reached", re.IGNORECASE)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
# Groq's 498 says that it has no capacity now.
_THROTTLED, _PASSING = (429, 498), (200, 408, 409, 425)
# Behind a success or a gateway's time-out, the model may have run.
_MAY_BE_BILLED = (200, 504, 524)
_MESSAGE_SIZE = 300


class ErrorResponse:
    """A response that holds no reply.

    `body` is parsed JSON, or the text where it is none.
    """

    def __init__(
        self, status: int, body: Any, headers: Mapping[str, str], address: str, redact: Callable[[str], str]
    ) -> None:
        # Gemini puts its error in a list.
        body = body[0] if isinstance(body, list) and body else body
        error = body.get("error") or body if isinstance(body, dict) else body
        self._fields = fields = error if isinstance(error, dict) else {}
        self._whole = json.dumps(error) if fields else str(error or "")
        self._message = str(fields.get("message") or fields.get("detail") or self._whole)
        self._codes = {str(fields.get("type")), str(fields.get("code"))}
        self._said = " ".join(redact(self._message).split())[:_MESSAGE_SIZE].encode(errors="replace").decode()
        self._quote = f'{address} answered {status}: "{self._said}".'
        self._wait = _retry_after(headers)
        self._status = fields["code"] if status == 200 and fields.get("code") in (402, 429) else status
        if self._status == 402 and self._wait is not None:
            # OpenRouter holds back credit for the calls in flight, and frees it as they end.
            self._status = 429

    def meaning(self, billed: Reply, request: Request, name: str, key_variable: str | None) -> Reply:
        """`billed` has the key, and the usage if the response gave any. `key_variable` is None if no key was sent."""
        status = self._status
        self._check_limits()
        outcome = self._outcome(billed, request)
        if outcome:
            return outcome
        if "unexpected endpoint" in self._message.lower():
            raise self._stop("base_url", "nothing is served at this path. It must end where the API begins (/v1).")
        if status in _THROTTLED or status in _PASSING or status >= 500:
            wait = _wait_in(self._whole) if self._wait is None and status in (*_THROTTLED, 503) else self._wait
            bill = billed if status in _MAY_BE_BILLED or billed.completion_tokens is not None else None
            fault = Unavailable if status == 503 else PassingFault
            raise fault(f"{status} {self._said or 'with an empty body'}", wait, status in _THROTTLED, bill)
        raise self._advice(request, name, key_variable)

    def _stop(self, setting: str, advice: str) -> UserError:
        return UserError(f"{advice} {self._quote}", at=Key("model", setting))

    def _check_limits(self) -> None:
        status = self._status
        if status == 402 or "insufficient_quota" in self._codes:
            raise self._stop("", "the account has no credit left. Add some and run again.")
        if status == 429 and re.search(r'"quotaId": "\w*PerDay', self._whole):
            raise self._stop("", "the day's quota is used up. Run again tomorrow, or have it raised.")
        if status == 413 or (status == 429 and "request too large" in self._message.lower()):
            if status == 413 and _OVERFLOW.search(self._whole):
                return
            raise self._stop(
                "",
                "one request is over the server's limit, so waiting cannot help. "
                "Lower max_tokens or the lengths, or have the limit raised.",
            )

    def _outcome(self, billed: Reply, request: Request) -> Reply | None:
        status, metadata = self._status, self._fields.get("metadata")
        if status in (200, 400, 413, 422, 500) and _OVERFLOW.search(" ".join([self._message, *self._codes])):
            # vLLM, SGLang and Kimi count max_tokens against the context. If it takes most, no prompt is to blame.
            context, reserved = _CONTEXT.search(self._message), _RESERVED.search(self._message)
            limit = int(reserved[reserved.lastindex or 0]) if reserved else request.token_limit or 0
            is_counted = reserved or "model token limit" in self._message
            if context and is_counted and 2 * limit > int(context[1]):
                why = "the token limit leaves the prompt no room in the server's context."
                raise refused(why, lower_limit(request, int(context[1]) // 2), self._quote)
            return billed._replace(finish_reason="too_long")
        if _LIMIT_REACHED.search(self._message):
            return billed._replace(finish_reason="length")
        if "token repeat limit" in self._message:
            return billed._replace(finish_reason="repeat_limit")
        moderated = status == 403 and isinstance(metadata, dict) and "reasons" in metadata
        if moderated or (status == 400 and self._codes & _FILTERED):
            return billed._replace(refusal=self._said or "filtered", finish_reason="content_filter")
        return None

    def _advice(self, request: Request, name: str, key_variable: str | None) -> UserError:
        status, message = self._status, f"{self._message} {self._fields.get('param')}"
        if status in (401, 403) or _BAD_KEY.search(self._whole):
            if key_variable:
                return self._stop("", f"the server refuses the API key in {key_variable}. Set that to a valid key.")
            return self._stop(
                "api_key_env", "the server wants an API key. Name the environment variable that holds it."
            )
        if status >= 400 and (blamed := refused_setting(message, request)):
            return refused(*blamed, self._quote)
        if status in (404, 410) or self._codes & {"model_not_found", "model_decommissioned"}:
            check = "Check name, that the model is not retired, and that base_url ends where the API begins (/v1)."
            return self._stop("", f'"{name}" was not found. {check}')
        if status < 400:
            return self._stop("base_url", "the server redirects elsewhere. Give the final address.")
        return Rejected(f"the server refuses the request. Check name and extra_body. {self._quote}", at=MODEL)


def _wait_in(text: str) -> float | None:
    match = _WAIT.search(text)
    if not match:
        return None
    parts = re.findall(r"([\d.]+) ?(ms|[hms])", (match[1] or match[2]).lower())
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name)
        if value is None:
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
